#include "base/pattern.h"
#include "base/text.h"
#include "bindings/nats/namespace/layout.h"
#include "bus/catalog/channel_name.h"
#include "tests/fuzz/target.h"

namespace busway::fuzz {
namespace {

// The input is a pattern, a line end, and the name of a consumer group or a channel.
void check_names(std::string_view name) {
  const std::string_view pattern = take_until(name, '\n');
  const std::string escaped = nats::escape_group_name(name);
  expect(is_printable_ascii(escaped) && escaped.find_first_of(" .*>/\\%") == std::string::npos);
  expect_equal(nats::unescape_group_name(escaped), name);
  expect(nats::unescape_group_name(name).size() <= name.size());

  if (!is_accepted([&] { return check_channel_name(name); })) return;
  const nats::Layout layout("space");
  const std::string subject = layout.event_subject(name);
  expect(subject.find_first_of(" \t\r\n*>") == std::string::npos && matches("space.>", subject));
  expect_equal(layout.channel_of(subject), name);

  if (!is_accepted([&] { check_pattern(pattern); })) return;
  const std::string filter = layout.event_filter(pattern);
  expect(!filter.contains(' '));
  expect_equal(layout.channel_of(filter), pattern);
  expect(matches(filter, subject) == matches(pattern, name));
}

Seeds name_seeds() { return {"a b.*\na b.c*", "~20.>\n~20.é>", "*\n~2", ">\nCost.Sampled"}; }

}  // namespace

const Target names{"names", check_names, name_seeds};

}  // namespace busway::fuzz
