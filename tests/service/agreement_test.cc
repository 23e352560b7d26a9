// `busway validate`, intake, `busway pub --server` and both webhook formats agree on what an event
// is. The events are random, from a fixed seed, with many values that are at or past a limit.

#include <map>
#include <random>
#include <set>

#include <busway/cloudevents.h>

#include "bus/event/json_text.h"
#include "tests/service/site.h"

namespace busway::test {
namespace {

std::string nested(int depth) { return std::string(depth, '[') + std::string(depth, ']'); }

class EventMaker {
 public:
  /// One line of JSON: an envelope or a CloudEvent, which may be invalid.
  std::string next() {
    text_ = "{";
    ++count_;
    if (random_() % 2 == 0) {
      add_envelope_members();
    } else {
      add_cloudevent_members();
    }
    return text_ + '}';
  }

 private:
  void add_envelope_members() {
    add("ID", any_id());
    add("Type", any_type());
    add("Time", any_time());
    for (const char* key : {"Source", "Subject", "Category", "Summary"}) maybe(key, any_string());
    maybe("Version", one_of({"0", "2", "4294967295", "4294967296"}));
    maybe("Metadata", fmt::format(R"({{"{}":{}}})",
                                  one_of({"sequence", "ce:id", "ce:dataschema", "ce:data",
                                          "ce:extensions", "traceparent", "id", "Odd key"}),
                                  any_string()));
    maybe("ContentType", any_content_type());
    add("Payload", any_payload());
  }

  void add_cloudevent_members() {
    add("specversion", R"("1.0")");
    add("id", any_id());
    add("type", any_type());
    add("source", random_() % 2 == 0 ? R"("/s")" : any_string());
    maybe("time", any_time());
    maybe("subject", any_string());
    maybe("dataschema", one_of({R"("#")", R"("urn:s")", R"("a b")"}));
    maybe(one_of({"sequence", "anameoftwentyonechars", "a3smeta_ce:id", "a3ssummary"}),
          one_of({"7", "true", any_string()}));
    maybe("buswayextra",
          one_of({R"("{\"Metadata\":{\"ce:id\":\"x\"}}")", R"("{\"ContentType\":\"odd\"}")"}));
    maybe("datacontenttype", any_content_type());
    add(one_of({"data", "data", "data", "data_base64"}), any_payload());
  }

  std::string any_id() {
    return fmt::format(R"("{}{}")",
                       one_of({"", "", " ", "a.b", "é%", R"(\uffff)", R"(\t)",
                               std::string(197, 'x'), std::string(300, 'x')}),
                       count_);
  }
  std::string any_type() {
    return random_() % 4 != 0 ? R"("t")"
                              : one_of({R"(" ")", R"("é b")", R"("a.*")", R"("work.other")",
                                        R"("a3s.event")", R"("cost.sampled")"});
  }
  std::string any_time() {
    return random_() % 4 != 0 ? R"("2026-06-01T12:00:00Z")"
                              : one_of({R"("2026-06-01 12:00:00+02")", R"("0000-01-01T00:00:00Z")",
                                        R"("2026-06-01T12:00:00")", "null"});
  }
  std::string any_string() {
    return one_of({R"("plain")", R"("")", R"(" a b ")", R"("a\nb\u0000")", R"("\uffff😀")",
                   R"("100%")", '"' + std::string(3000, 'y') + '"'});
  }
  std::string any_content_type() {
    return one_of({R"("application/json")", R"("text/plain")", R"("a/b+json")", R"("odd")",
                   R"("application/cloudevents+json")"});
  }
  std::string any_payload() {
    return one_of({"null", R"("e30=")", R"("AAH/")", R"("")", R"({"b":1.10,"a":1E400})",
                   R"("\ud83d")", nested(max_json_depth), nested(max_json_depth + 1)});
  }

  std::string one_of(const Strings& choices) { return choices[random_() % choices.size()]; }
  void add(std::string_view key, const std::string& value) { append_json_key(text_, key) += value; }
  void maybe(std::string_view key, const std::string& value) {
    if (random_() % 4 == 0) add(key, value);
  }

  std::mt19937 random_{20260601};  // NOLINT(cert-msc*): every run has the same events
  std::string text_;
  int count_ = 0;
};

// The text of CloudEvents whose encoded sizes lie on both sides of the limit.
Strings events_near_the_size_limit() {
  Strings lines;
  for (const std::size_t spare : {60, 90, 120}) {
    lines.push_back(
        fmt::format(R"({{"specversion":"1.0","id":"{}","source":"/s","type":"t","data":"{}"}})",
                    spare, std::string(max_event_bytes - spare, 'x')));
  }
  return lines;
}

// The indexes of the lines that `busway validate` refuses. It reports 100 errors at most.
std::set<std::size_t> refused_by_validate(std::span<const std::string> lines) {
  std::set<std::size_t> refused;
  for (std::size_t first = 0; first < lines.size(); first += 100) {
    const auto part = lines.subspan(first, std::min<std::size_t>(100, lines.size() - first));
    const json::value report =
        json::parse(busway({"validate", "--json"}, fmt::to_string(fmt::join(part, "\n"))).output);
    for (const json::value& error : report.at("errors").as_array()) {
      const std::string place = text(error.at("place"));
      refused.insert(first + std::stoul(place.substr(place.find(':') + 1)) - 1);
    }
  }
  return refused;
}

// Each event that arrived, by its X-Olivares-Event.
std::map<std::string, Event> read_arrivals(const Receiver& receiver,
                                           Event (*read)(std::string_view)) {
  std::map<std::string, Event> events;
  for (const Receiver::Arrival& arrival : receiver.arrivals()) {
    CAPTURE(arrival.body.substr(0, 1000));
    CHECK(!arrival.header("X-Olivares-Event-Type").empty());
    // `busway listen` prints this.
    CHECK((compact_event_json("the body", arrival.body) == arrival.body));
    events.emplace(arrival.event(), read(arrival.body));
  }
  return events;
}

TEST_CASE("single node: intake takes what validate passes, and delivers it in every format") {
  const Site site(Mode::single_node);
  const Receiver envelopes;
  const Receiver cloud;
  site.admin.subscribe(envelopes, {{"role", "owner"}});
  site.admin.subscribe(cloud, {{"role", "owner"}, {"format", "cloudevents"}});
  Strings lines = events_near_the_size_limit();
  for (EventMaker maker; lines.size() < 600;) lines.push_back(maker.next());

  const std::set<std::size_t> refused = refused_by_validate(lines);
  Strings accepted;
  for (std::size_t i = 0; i < lines.size(); ++i) {
    const http::Response response = site.admin.call("POST", "/v1/events", lines[i]);
    CHECK_MESSAGE(response.status == (refused.contains(i) ? 400 : 200), lines[i].substr(0, 1000),
                  response.body);
    if (response.status == 200) accepted.push_back(lines[i]);
  }
  REQUIRE(accepted.size() > 100);
  REQUIRE(refused.size() > 100);
  check_mentions(site.admin.run({"pub"}, fmt::to_string(fmt::join(accepted, "\n"))).errors,
                 {fmt::format("{0} events stored, {0} of them before", accepted.size())});

  REQUIRE(envelopes.reaches(accepted.size()));
  REQUIRE(cloud.reaches(accepted.size()));
  const auto as_envelopes = read_arrivals(envelopes, Event::from_json);
  const auto as_cloudevents =
      read_arrivals(cloud, [](std::string_view body) { return cloudevents::from_json(body); });
  REQUIRE(as_envelopes.size() == accepted.size());
  for (const auto& [id, event] : as_envelopes) {
    CAPTURE(id);
    const Event& other = as_cloudevents.at(id);
    CHECK(other.source() == event.source());
    CHECK((other.time() == event.time()));
    CHECK((other.payload_json() == event.payload_json()));
  }
}

}  // namespace
}  // namespace busway::test
