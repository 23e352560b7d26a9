#include <fmt/core.h>

#include <busway/cloudevents.h>

#include "base/text.h"
#include "tests/fuzz/target.h"

namespace busway::fuzz {
namespace {

namespace ce = cloudevents;

// Lines of `name:value`, an empty line, and the body.
ce::Headers take_header_lines(std::string_view& input) {
  ce::Headers headers;
  for (std::string_view line; !(line = take_until(input, '\n')).empty();) {
    const std::string_view name = take_until(line, ':');
    headers.emplace_back(name, line);
  }
  return headers;
}

std::string as_input(char mode, const ce::HttpMessage& message) {
  std::string input{mode};
  for (const auto& [name, value] : message.headers) input += fmt::format("{}:{}\n", name, value);
  return input + '\n' + message.body;
}

std::vector<Event> read_in_mode(std::string_view input) {
  const char mode = take_mode(input);
  if (mode == 'j') return {ce::from_json(input)};
  if (mode == 'e') return {Event::from_json(input)};
  const ce::Headers headers = take_header_lines(input);
  if (mode == 'n') return {ce::from_nats(headers, input)};
  return ce::from_http(headers, input);
}

void expect_comes_back(const Event& event, const ce::HttpMessage& message) {
  for (const auto& [name, value] : message.headers) {
    expect(is_printable_ascii(name) && is_label(value));
  }
  const std::vector<Event> events = ce::from_http(message.headers, message.body);
  expect(events.size() == 1);
  expect_equal(events[0].to_json(), event.to_json());
}

void check_cloud_event(std::string_view input) {
  const auto events = unless_refused([&] { return read_in_mode(input); });
  if (!events) return;
  for (const Event& event : *events) {
    expect_round_trips(event);
    expect_comes_back(event, ce::to_http(event, ce::Mode::binary));
    expect_comes_back(event, ce::to_http(event, ce::Mode::structured));
    expect_comes_back(event, ce::to_http({&event, 1}));
    expect_equal(ce::from_json(ce::to_json(event, ce::Dialect::a3s)).type(), event.type());
  }
}

Seeds cloud_event_seeds() {
  const std::string head = R"(j{"specversion":"1.0","id":"i","source":"/s","type":"t",)";
  Seeds seeds{head + R"("dataschema":"urn:s","count":-5,"flag":true,"data":null})",
              head + R"("datacontenttype":"a/b+json; charset=utf-8","data_base64":"e30="})",
              head + R"("extensions":{"a3smeta_k":"v","a3stimestamp":1,"a3seventtype":"u"}})"};
  std::vector<Event> events = seed_events();
  events.erase(events.begin() + 5, events.end());
  for (const Event& event : events) seeds.push_back('e' + event.to_json());
  events.push_back(ce::from_json(seeds[0].substr(1)));
  events.push_back(ce::from_json(seeds[1].substr(1)));
  for (const Event& event : events) {
    seeds.push_back('j' + ce::to_json(event, ce::Dialect::a3s));
    seeds.push_back(as_input('h', ce::to_http(std::vector{event, event})));
    for (const char protocol : {'h', 'n'}) {
      seeds.push_back(as_input(protocol, ce::to_http(event, ce::Mode::binary)));
      seeds.push_back(as_input(protocol, ce::to_http(event, ce::Mode::structured)));
    }
  }
  return seeds;
}

}  // namespace

const Target cloud_events{"cloudevents", check_cloud_event, cloud_event_seeds};

}  // namespace busway::fuzz
