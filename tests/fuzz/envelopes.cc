#include <boost/json/parse.hpp>
#include <fmt/core.h>

#include <busway/catalog.h>

#include "base/text.h"
#include "bus/event/json_stream.h"
#include "tests/fuzz/target.h"

namespace busway::fuzz {
namespace {

namespace json = boost::json;

struct Opinion {
  std::optional<json::value> value;
  /// Boost.JSON gives up on a huge exponent, which is valid.
  bool abstains;
};

Opinion ask_boost(std::string_view text, std::size_t max_depth) {
  json::error_code error;
  json::parse_options options;
  options.max_depth = max_depth;
  json::value value = json::parse(text, error, {}, options);
  if (error) return {{}, error == json::error::exponent_overflow};
  return {std::move(value), false};
}

Event with_payload(std::string_view text, std::string_view type = "a") {
  return Event({.id = "i", .type = type, .time = Time(0, 0)}, Json{text});
}

void check_envelope(std::string_view text) {
  const auto event = unless_refused([&] { return Event::from_json(text); });
  if (!event) return;
  expect_round_trips(*event);
  const Opinion theirs = ask_boost(without_byte_order_mark(text), max_json_depth + 1);
  if (theirs.abstains) return;
  expect(theirs.value.has_value());
  const json::value* source = theirs.value->as_object().if_contains("Source");
  if (source != nullptr && source->is_string()) expect_equal(event->source(), source->get_string());
}

void check_payload(std::string_view text) {
  const auto event = unless_refused([&] { return with_payload(text); });
  const Opinion theirs = ask_boost(text, max_json_depth);
  if (theirs.abstains) return;
  expect(event.has_value() == theirs.value.has_value());
  if (event) expect(ask_boost(event->payload_json(), max_json_depth).value == theirs.value);
}

// A leading space makes a built-in payload skip PlainJsonReader and go to the parser.
void check_short_cut(std::string_view input) {
  const std::string_view channel = take_until(input, ' ');
  const auto outcome = [&](std::string_view text) {
    return unless_refused([&] { return with_payload(text, channel).to_json(); }).value_or("");
  };
  expect_equal(outcome(input), outcome(fmt::format(" {}", input)));
}

// Each value's line and compact text. A refused value has no text.
std::vector<std::pair<std::uint64_t, std::string>> split_up(std::string_view text,
                                                            std::size_t bytes_per_read) {
  const std::size_t most = text.size() + 1;
  JsonStream stream(
      [&](std::span<char> buffer) {
        const std::size_t size = text.copy(buffer.data(), std::min(buffer.size(), bytes_per_read));
        text.remove_prefix(size);
        return size;
      },
      [](std::string_view value) { return with_payload(value); });
  std::vector<std::pair<std::uint64_t, std::string>> values;
  while (true) {
    const auto next = unless_refused([&] { return stream.next(); });
    if (next && !*next) return values;
    values.emplace_back(stream.line(), next ? (*next)->payload_json() : "");
    expect(values.size() <= most);
  }
}

void check_stream(std::string_view text) {
  const auto values = split_up(text, text.size() + 1);
  expect(values == split_up(text, 1 + text.size() % 7));
  const auto whole = ask_boost(text, max_json_depth).value;
  if (!whole) return;
  json::array ours;
  for (const auto& [line, value] : values)
    ours.push_back(ask_boost(value, max_json_depth).value.value());
  expect(ours == (whole->is_array() ? whole->get_array() : json::array(1, *whole)));
}

void check_json_input(std::string_view input) {
  switch (take_mode(input)) {
    case 'p': check_payload(input); break;
    case 'c': check_short_cut(input); break;
    case 's': check_stream(input); break;
    default: check_envelope(input);
  }
}

Seeds json_seeds() {
  Seeds seeds{"s\xEF\xBB\xBF{}\r\n{\"a\":\n[1]}{}\n", "s[\n {},\"a,]\", [2]\n]\n",
              'p' + std::string(max_json_depth, '[') + std::string(max_json_depth, ']'),
              R"(e{"type":"a","ID":null,"Seq":7,"Time":"2026-06-01T12:00:00+02:00"})"};
  for (const Event& event : seed_events()) {
    seeds.push_back('e' + event.to_json());
    seeds.push_back(find_channel(event.type()) == nullptr
                        ? 'p' + event.payload_json()
                        : fmt::format("c{} {}", event.type(), event.payload_json()));
  }
  return seeds;
}

}  // namespace

void expect_round_trips(const Event& event) {
  expect_equal(Event::from_json(event.to_json()).protobuf(), event.protobuf());
  expect_equal(Event::from_protobuf(event.protobuf()).protobuf(), event.protobuf());
}

const Target envelopes{"envelopes", check_json_input, json_seeds};

}  // namespace busway::fuzz
