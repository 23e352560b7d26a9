#include "bindings/nats/namespace/layout.h"

#include <fmt/format.h>

#include "base/text.h"

namespace busway::nats {
namespace {

constexpr char marker = '~';

}  // namespace

std::string escape_group_name(std::string_view name) {
  return escape(name, marker,
                [](char c) { return is_lower_or_digit(lower_case(c)) || c == '-' || c == '_'; });
}

std::string unescape_group_name(std::string_view escaped) { return unescape(escaped, marker); }

Layout::Layout(const std::string& space)
    : name_space(space),
      events_stream(space + "_events"),
      dead_stream(space + "_dead"),
      state_stream(space + "_state"),
      scheduled_stream(space + "_scheduled"),
      parked_stream(space + "_parked"),
      events_prefix_(space + ".events.") {}

std::string Layout::event_subject(std::string_view channel) const {
  return events_prefix_ +
         escape(channel, marker, [](char c) { return c != ' ' && c != '*' && c != '>'; });
}

std::string Layout::event_filter(std::string_view pattern) const {
  return events_prefix_ + escape(pattern, marker, [](char c) { return c != ' '; });
}

std::string Layout::channel_of(std::string_view subject) const {
  if (subject.starts_with(events_prefix_))
    return unescape(subject.substr(events_prefix_.size()), marker);
  const std::string any_prefix = for_any_namespace(events_prefix_);
  return subject.starts_with(any_prefix) ? unescape(subject.substr(any_prefix.size()), marker)
                                         : ">";
}

std::string Layout::dead_subject(std::string_view consumer) const {
  return fmt::format("{}.dead.{}", name_space, consumer);
}

std::string Layout::parked_subject(std::string_view consumer, std::string_view kind) const {
  return fmt::format("{}.parked.{}.{}", name_space, consumer, kind);
}

std::string Layout::state_subject(std::string_view kind, std::string_view key) const {
  return fmt::format("{}.state.{}.{}", name_space, kind, key);
}

}  // namespace busway::nats
