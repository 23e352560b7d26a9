#include "tests/common/shop.pb.h"
#include "tests/support/sample_events.h"
#include "tests/unit/generators.h"

namespace busway::test {
namespace {

std::string refusal_of_json(const std::string& text) {
  return refusal_of([&] { Event::from_json(text); });
}

std::string with_payload(const std::string& payload) {
  return R"({"Type":"a","Payload":)" + payload + "}";
}

}  // namespace

TEST_CASE("the JSON envelope has its keys in order and leaves out what is unset") {
  const std::string full =
      R"({"ID":"i","Type":"a.b","Tenant":"t","Source":"s","Time":"2026-06-01T12:00:00.5Z",)"
      R"("Payload":"AAH/","ContentType":"image/png","Subject":"x","Category":"c","Summary":"\n\"",)"
      R"("Version":2,"Metadata":{"a":"1","b":"2"}})";
  const Event event = Event::from_json(full);
  CHECK(event.to_json() == full);
  CHECK(event.payload_bytes() == std::string_view("\0\1\xFF", 3));
  CHECK(event.version() == 2);
  CHECK(event.metadata().at("b") == "2");

  const Event least({.id = "i", .type = "a", .time = Time(0, 0)});
  CHECK(
      least.to_json() ==
      R"({"ID":"i","Type":"a","Tenant":"default","Source":"","Time":"1970-01-01T00:00:00Z","Payload":null})");
  CHECK(least.version() == 1);
}

TEST_CASE("envelope keys are read in any case and order and Seq is ignored") {
  const Event event = Event::from_json(
      R"({ "payload" : { "b" : 1.10 , "a" : [ ] } , "seq" : 7, "TYPE":"a", "id":"i", "Subject":null, "time":"" })");
  CHECK(event.payload_json() == R"({"b":1.10,"a":[]})");
  CHECK(event.id() == "i");
  CHECK(event.time().is_set());
  CHECK(!contains(event.to_json(), "Seq"));
}

TEST_CASE("the error for a bad envelope names the key and the rule") {
  const std::string long_text(201, 'x');
  const std::vector<std::pair<std::string, std::string>> cases{
      {R"({"Type":"a","Colour":1})", "\"Colour\" is not a key"},
      {R"({"Type":"a","type":"b"})", "Type twice"},
      {R"({"Source":"s"})", "no Type"},
      {R"({"Type":7})", "Type must be a string"},
      {R"({"Type":"a.*"})", "wildcard"},
      {R"({"Type":">"})", "wildcard"},
      {R"({"Type":"a..b"})", "empty token"},
      {R"({"Type":"a."})", "empty token"},
      {R"({"Type":"a\tb"})", "control"},
      {R"({"Type":"Cost.Sampled"})", "built-in channel cost.sampled"},
      {R"({"Type":" policy.changed "})", "built-in channel policy.changed"},
      {R"({"Type":")" + long_text + "\"}", "Type is longer than 200"},
      {R"({"Type":"a","ID":")" + long_text + "\"}", "ID is longer than 200"},
      {R"({"Type":"a","ID":"\u007f"})", "ID must be"},
      {R"({"Type":"a","Tenant":")" + long_text.substr(0, 65) + "\"}", "Tenant is longer than 64"},
      {R"({"Type":"a","Time":1780000000})", "Time must be an RFC 3339"},
      {R"({"Type":"a","Version":-1})", "Version must be"},
      {R"({"Type":"a","Version":"2"})", "Version must be"},
      {R"({"Type":"a","Metadata":{"n":1}})", "Metadata must be"},
      {R"({"Type":"a","ContentType":"a/b","Payload":{}})", "base64"},
      {R"({"Type":"cost.sampled","ContentType":"a/b","Payload":""})", "must be a CostSample"},
      {R"({"Type":"audit.recorded","Time":"2026-06-01T12:00:00Z"})", "ID is required"},
      {R"({"Type":"audit.recorded","ID":"i"})", "Time is required"},
      {R"({"Type":"a","Payload":{"n": NaN}})", "no NaN or Infinity"},
      {R"({"Type":"a","Payload":[-Infinity]})", "no NaN or Infinity"},
      {"[]", "must be a JSON object"},
      {"{\"Type\":\"caf\xE9\"}", "not UTF-8"}};
  for (const auto& [text, reason] : cases) check_mentions(refusal_of_json(text), {reason});
}

TEST_CASE("an envelope's Time is read as SQL and Python and date print it") {
  const auto read = [](const std::string& time) {
    return Event::from_json(R"({"Type":"a","Time":")" + time + "\"}").time().to_string();
  };
  for (const char* time :
       {"2026-06-01 12:00:00+00", "2026-06-01T14:00:00+0200", "2026-06-01 17:30:00+05:30",
        "2026-06-01 05:00:00.0000000 -07:00", "2026-06-01 12:00:00 UTC", "2026-06-01 12:00:00Z",
        "2026-06-01T12:00+00:00", "2026-06-01T12:00:00,000000000+00:00",
        "Mon Jun  1 12:00:00 UTC 2026", "Mon Jun  1 14:00:00 CEST 2026",
        "Mon Jun  1 08:00:00 AM EDT 2026", "Mon Jun  1 12:00:00 PM UTC 2026",
        "Mon Jun  1 03:00:00 PM +03 2026", "Mon  1 Jun 12:00:00 GMT 2026",
        "Mon 01 Jun 2026 12:00:00 AM -12", "Mon, 01 Jun 2026 14:00:00 +0200"}) {
    CHECK_MESSAGE(read(time) == "2026-06-01T12:00:00Z", std::string(time));
  }
  CHECK(read("2026-06-01 12:00:00.25+00") == "2026-06-01T12:00:00.25Z");
  for (const auto& [time, cause] : {std::pair("2026-06-01 12:00:00", "no time zone"),
                                    {"2026-06-01T12:00:00.250000", "no time zone"},
                                    {"Mon Jun  1 12:00:00 2026", "no time zone"},
                                    {"2026-06-01 02:00:00 PM", "no time zone"},
                                    {"Mon Jun  1 12:00:00 CST 2026", "more than one offset"},
                                    {"2026-06-01 12:00:00 Europe/Paris", "more than one offset"},
                                    {"1780000000", "seconds or milliseconds"},
                                    {"2026-06-01", "time of day"},
                                    {"01/06/2026 12:00:00 +00:00", "RFC 3339"},
                                    {"2026-02-30 12:00:00+00", "out of range"},
                                    {"2026-06-01 13:00:00 PM UTC", "out of range"},
                                    {"2026-06-01 12:00:00+25", "out of range"}}) {
    check_mentions(refusal_of([&, &text = time] { read(text); }), {time, cause});
  }
}

TEST_CASE("the error for half a surrogate pair quotes the escape") {
  for (const auto& [payload, half] : {std::pair(R"("cut \ud83d")", "ud83d"),
                                      {R"(["\\ud800\ud83d\ude00","\uDE01"])", "uDE01"},
                                      {R"({"\ud83e\u0041":1})", "ud83e"}}) {
    check_mentions(refusal_of_json(with_payload(payload)), {half, "surrogate pair"});
  }
}

TEST_CASE("malformed JSON is refused wherever it is") {
  for (const char* payload :
       {"",      "{",           "}",     "[1,]",   "[1 2]",   R"({"a":1,})", R"({"a"})",   "{a:1}",
        "{1:1}", "01",          "1.",    "-",      "+1",      "1e",          ".5",         "NaN",
        "tru",   "nul",         "nulll", "falsey", R"("\x")", R"("\ud800")", "\"a\nb\"",   "\"a",
        "[}",    R"({"a":[}])", "1] [2", "1,2",    "1 2",     R"("a":1)",    R"(["a":1])", "[[]]]",
        "'a'"}) {
    CAPTURE(std::string(payload));
    CHECK_THROWS_AS(Event({.type = "a"}, Json{payload}), Error);
    CHECK_THROWS_AS(Event::from_json(with_payload(payload)), Error);
    CHECK_THROWS_AS(Event::from_json(R"({"Type":"a","Seq":)" + std::string(payload) + " x}"),
                    Error);
  }
  CHECK_THROWS_AS(Event::from_json(R"({"Type":"a","Subject":"":1,"Payload":{"n":5}}})"), Error);
  CHECK_THROWS_AS(Event::from_json(R"({"Type":"a","Payload":"x":1,"Subject":{"n":5}}})"), Error);
  const Json smuggling{R"({"PolicyID":"p","Kind":"abac","Op":"x","Enabled":"":not json]})"};
  CHECK_THROWS_AS(Event({.type = "policy.changed"}, smuggling), Error);
  CHECK_THROWS_AS(Event::from_json(R"({"Type":"a"} x)"), Error);
  CHECK_THROWS_AS(Event::from_json(R"({"Type":"a"}{"Type":"a"})"), Error);
}

TEST_CASE("an event with a subject and no type is untyped") {
  CHECK(Event::from_json(R"({"Subject":"s","Payload":1})").type() == untyped_channel);
}

TEST_CASE("text that is not UTF-8 is refused in every field") {
  const std::string_view bad = "caf\xE9";
  for (const Envelope& envelope :
       {Envelope{.id = bad, .type = "a"}, Envelope{.type = bad},
        Envelope{.type = "a", .tenant = bad}, Envelope{.type = "a", .source = bad},
        Envelope{.type = "a", .subject = bad}, Envelope{.type = "a", .category = bad},
        Envelope{.type = "a", .summary = bad},
        Envelope{.type = "a", .metadata = {{"k", std::string(bad)}}}}) {
    check_mentions(refusal_of([&] { Event{envelope}; }), {"UTF-8"});
  }
  MetricSample metric{"n", 1, {}, {}, "team", "t", rig::sample_time, {{std::string(bad), "v"}}};
  check_mentions(refusal_of([&] { Event({}, metric); }), {"Dimensions", "UTF-8"});
}

TEST_CASE("the limits of size and depth are exact and quick") {
  const auto of_size = [](std::size_t bytes) {
    return Event({.id = "i", .type = "a"}, Bytes{.data = std::string(bytes, 'x')});
  };
  const std::size_t largest = max_event_bytes - (of_size(100'000).protobuf().size() - 100'000);
  CHECK(of_size(largest).protobuf().size() == max_event_bytes);
  CHECK(Event::from_json(of_size(largest).to_json()).payload_bytes().size() == largest);
  for (const std::size_t bytes : {largest + 1, 200 * max_event_bytes}) {
    CHECK(thrown_by([&] { of_size(bytes); }).code() == ErrorCode::too_large);
  }
  CostSample cost = rig::sample_cost(1);
  cost.cost_type.assign(max_event_bytes, 'x');
  CHECK(thrown_by([&] { Event({}, cost); }).code() == ErrorCode::too_large);

  const auto nested = [](std::size_t depth) {
    return std::string(depth, '[') + std::string(depth, ']');
  };
  CHECK(Event::from_json(with_payload(nested(128))).payload_json() == nested(128));
  for (const std::size_t depth : {129, 400'000}) {
    check_mentions(refusal_of_json(with_payload(nested(depth))), {"128"});
  }
}

TEST_CASE("a typed payload keeps values and unknown fields rather than spelling") {
  const Event event({.type = "cost.sampled"},
                    Json{R"({"Newer": [1e400, "\u00e9"], "ModelRef":"\u006d",
      "ProviderRef":"p", "InputTokens":-9223372036854775808, "OutputTokens":0, "CostMicroUSD":9223372036854775807,
      "OccurredAt":"2026-06-01T13:00:00.10+01:00", "CacheReadTokens":0, "SessionRef":null, "Actor":""})"});
  CHECK(
      event.payload_json() ==
      R"({"ProviderRef":"p","ModelRef":"m","InputTokens":-9223372036854775808,"OutputTokens":0,)"
      R"("CostMicroUSD":9223372036854775807,"OccurredAt":"2026-06-01T12:00:00.1Z","CacheReadTokens":0,)"
      R"("Newer":[1e400,"\u00e9"]})");
  CHECK(event.as<CostSample>().model_ref == "m");
  check_mentions(refusal_of([&] { std::ignore = event.as<FindingReport>(); }),
                 {"not a FindingReport"});
}

TEST_CASE("decoding into a used struct leaves nothing of the last event") {
  MetricSample reused;
  check_property([&] {
    const MetricSample metric = any_metric();
    Event({.type = one_of({"metric.sampled", "as.json"})}, metric).decode(reused);
    RC_ASSERT(reused == metric);
  });
}

TEST_CASE("a user's Protocol Buffers payload keeps its type through JSON") {
  shop::Order order;
  order.set_number(17);
  const Event event = Event::from_json(Event({.type = "a"}, order).to_json());
  CHECK(event.content_type() == "application/protobuf; type=shop.Order");
  CHECK(event.as<shop::Order>().number() == 17);
  CHECK_THROWS_AS(std::ignore = event.as<shop::Refund>(), Error);
  CHECK_THROWS_AS(Event({.type = "cost.sampled"}, order), Error);
  CHECK(Event({.type = "a"}, Json{R"({"number":0,"newer":1})"}).as<shop::Order>().number() == 0);
}

TEST_CASE("events can still be made while statics are being destroyed") {
  struct Farewell {
    ~Farewell() {
      const Event event = Event::from_json(Event({.type = "a"}, Json{"[ 1 ]"}).to_json());
      if (event.payload_json() != "[1]") std::abort();
    }
  };
  static const Farewell farewell;
  CHECK(Event::from_json(R"({"Type":"a","Payload":[ 2 ]})").payload_json() == "[2]");
}

TEST_CASE("an event survives JSON and Protocol Buffers and copying") {
  check_property([] {
    const Event event = any_event();
    RC_ASSERT(Event::from_json(event.to_json()) == event);
    RC_ASSERT(Event::from_protobuf(event.protobuf()) == event);
    Event copy({.type = "other"});
    copy = event;
    RC_ASSERT(copy.to_json() == event.to_json());
  });
}

TEST_CASE("a JSON payload keeps its keys and order and digits") {
  check_property([] {
    const std::string payload = any_json();
    RC_ASSERT(Event::from_json(with_payload(" " + payload + "\n")).payload_json() == payload);
  });
}

TEST_CASE("reading damaged input either succeeds or throws Error") {
  check_property([] {
    const Event event = any_event();
    const bool as_json = one_of({false, true});
    for (int i = 0; i < 20; ++i) {
      std::string text = as_json ? event.to_json() : std::string(event.protobuf());
      text[below(static_cast<int>(text.size()))] =
          one_of({'"', '{', ']', ',', '\\', char(below(256))});
      text.resize(
          one_of<std::size_t>({text.size(), text.size(), std::size_t(below(int(text.size())))}));
      std::optional<Event> read;
      try {
        read = as_json ? Event::from_json(text) : Event::from_protobuf(text);
      } catch (const Error& error) {
        RC_ASSERT(!std::string_view(error.what()).empty());
      }
      if (read) RC_ASSERT(Event::from_json(read->to_json()) == *read);
    }
  });
}

}  // namespace busway::test
