#include <boost/json.hpp>

#include <busway/cloudevents.h>

#include "base/text.h"
#include "tests/common/test_data.h"
#include "tests/unit/generators.h"

namespace busway::test {
namespace {

namespace ce = cloudevents;
namespace json = boost::json;

std::string cloudevent(const std::string& more = {}) {
  return R"({"specversion":"1.0","id":"i","source":"/s","type":"t","time":"2026-06-01T12:00:00Z")" +
         (more.empty() ? "" : "," + more) + "}";
}

ce::Headers binary_headers(const ce::Headers& more) {
  ce::Headers headers{
      {"ce-specversion", "1.0"}, {"CE-ID", "i"}, {"Ce-Source", "/s"}, {"ce-type", "t"}};
  headers.insert(headers.end(), more.begin(), more.end());
  return headers;
}

Event through_http(const Event& event, ce::Mode mode) {
  const ce::HttpMessage message = ce::to_http(event, mode);
  return ce::from_http(message.headers, message.body).at(0);
}

json::object written(const Event& event, ce::Dialect dialect = ce::Dialect::standard) {
  return json::parse(ce::to_json(event, dialect)).as_object();
}

// Checks that a CloudEvent loses nothing when it is converted to an envelope and back.
void check_comes_back(const json::object& original) {
  const Event event = Event::from_json(ce::from_json(json::serialize(original)).to_json());
  json::object back = written(event);
  for (const auto& [name, value] : original) {
    CAPTURE(std::string(name));
    if (name == "time" && value.is_string()) {
      CHECK((Time::parse(back[name].as_string()) == Time::parse(value.as_string())));
    } else if (!value.is_null() || name == "data") {
      REQUIRE(back.contains(name));
      CHECK(json::serialize(back[name]) == json::serialize(value));
    }
    back.erase(name);
  }
  back.erase("time");
  if (original.contains("data")) back.erase("datacontenttype");
  CHECK(json::serialize(back) == "{}");
}

TextMap any_notes() {
  TextMap notes;
  const auto maybe = [&](const char* key, std::initializer_list<const char*> values) {
    if (below(2) == 0) notes[key] = one_of(values);
  };
  maybe("ce:data", {"null", "text", "base64", "junk"});
  maybe("ce:datacontenttype", {"", "application/json", "APPLICATION/JSON", "a/b+json", "text/plain",
                               "junk", "application/cloudevents+json"});
  maybe("ce:dataschema", {"https://example.com/s", "junk", ""});
  maybe("ce:extensions", {"n:i", "n:b", "n:s", "averyveryverylongname:s n:i", "n:i n:i", ":", ""});
  maybe("n", {"5", "05", "true", "", "99999999999"});
  maybe("averyveryverylongname", {"x"});
  return notes;
}

}  // namespace

TEST_CASE("an envelope's fields become attributes and extensions") {
  const Event event(
      {"i", "t", "acme", "/s", Time(0, 5), "sub", "cat", "sum", 2, {{"traceparent", "00-ab"}}},
      Json{R"({"n":12345678901234567890123})"});
  CHECK(
      ce::to_json(event) ==
      R"({"specversion":"1.0","source":"/s","id":"i","type":"t","subject":"sub","tenant":"acme",)"
      R"("a3scategory":"cat","a3ssummary":"sum","time":"1970-01-01T00:00:00.000000005Z","a3sversion":2,)"
      R"("datacontenttype":"application/json","traceparent":"00-ab","data":{"n":12345678901234567890123}})");
}

TEST_CASE("absent values become empty and version 1 and a null payload") {
  const Event event = ce::from_json(cloudevent());
  CHECK(
      event.to_json() ==
      R"({"ID":"i","Type":"t","Tenant":"default","Source":"/s","Time":"2026-06-01T12:00:00Z","Payload":null})");
  CHECK(event.version() == 1);
}

TEST_CASE("an event survives every CloudEvents mode") {
  check_property([] {
    const Event event = any_event();
    RC_ASSERT(ce::from_json(ce::to_json(event)) == event);
    RC_ASSERT(through_http(event, ce::Mode::binary) == event);
    RC_ASSERT(through_http(event, ce::Mode::structured) == event);
    const std::vector pair{event, event};
    const ce::HttpMessage batch = ce::to_http(pair);
    RC_ASSERT(ce::from_http(batch.headers, batch.body) == pair);
  });
}

TEST_CASE("an event survives whatever its metadata claims about CloudEvents") {
  check_property([] {
    for (int i = 0; i < 10; ++i) {
      const Envelope envelope{.id = "i", .type = "t", .time = Time(0, 0), .metadata = any_notes()};
      const char* type = one_of({"text/plain", "application/octet-stream", "a/b+json", "junk",
                                 "application/cloudevents"});
      const Event event(envelope, one_of<Payload>({Json{}, Json{"\"x\""},
                                                   Bytes{type, one_of({"", "x", "\xFF"})}}));
      RC_ASSERT(ce::from_json(ce::to_json(event)).to_json() == event.to_json());
      RC_ASSERT(through_http(event, ce::Mode::binary).to_json() == event.to_json());
    }
  });
}

TEST_CASE("a CloudEvent survives a round trip through an event") {
  for (
      const char* more :
      {R"("data":null)", R"("data":"a string")", R"("datacontenttype":"application/json")",
       R"("datacontenttype":"text/plain")", R"("datacontenttype":"text/plain","data":"é\n")",
       R"("datacontenttype":"text/plain","data_base64":"QQ==")",
       R"("datacontenttype":"image/png","data":"A")", R"("data_base64":"")",
       R"("datacontenttype":"application/json","data_base64":"e30=")",
       R"("datacontenttype":"application/vnd.x+json; charset=utf-8","data":[1,"a"])",
       R"("dataschema":"urn:s","subject":"s","tenant":"acme","a3sversion":1)",
       R"("count":-5,"flag":false,"text":"5","empty":"","extensions":"x","anameoftwentyonechars":"x")"}) {
    CAPTURE(std::string(more));
    check_comes_back(json::parse(cloudevent(more)).as_object());
  }
}

TEST_CASE("only legal and short names are written as extensions") {
  const TextMap metadata{{"event_source", "1"}, {"example-extension", "2"},     {"Capital", "3"},
                         {"id", "4"},           {"anameoftwentyonechars", "5"}, {"legal1", "6"},
                         {"lines", "a\nb"}};
  const Event event({.type = "t", .source = "my service", .metadata = metadata});
  Strings names;
  for (const auto& member : written(event)) names.emplace_back(member.key());
  CHECK(names == Strings{"specversion", "source", "id", "type", "time", "legal1", "buswayextra"});
  CHECK(written(event).at("source") == "my%20service");

  // An attribute that was changed in transit wins over the exact value in buswayextra.
  json::object changed = written(event);
  changed["source"] = "/gateway";
  CHECK(ce::from_json(json::serialize(changed)).source() == "/gateway");
}

TEST_CASE("the error for a bad CloudEvent names the attribute") {
  for (const auto& [more, reason] :
       {std::pair(R"("event_source":"x")", "event_source"),
        {R"("big":2147483648)", "32-bit"},
        {R"("half":1.5)", "32-bit"},
        {R"("list":[])", "list"},
        {R"("id":"again")", "id twice"},
        {R"("data":1,"data_base64":"AAH/")", "both"},
        {R"("data_base64":"!")", "base64"},
        {R"("datacontenttype":"text/plain","data":{})", "must be a string"},
        {R"("dataschema":"not a URI")", "must be a URI"},
        {R"("a3sversion":"two")", "a3sversion"},
        {R"("data":[1,])", "JSON"},
        {R"("buswayextra":"{\"Metadata\":1}")", "buswayextra"}}) {
    check_mentions(refusal_of([&, &text = more] { ce::from_json(cloudevent(text)); }), {reason});
  }
  check_mentions(
      refusal_of([] { ce::from_http({{"Content-Type", "application/cloudevents+avro"}}, ""); }),
      {"JSON format"});
  check_mentions(
      refusal_of([] { ce::from_http(binary_headers({{"ce-datacontenttype", "a/b"}}), ""); }),
      {"Content-Type"});
}

TEST_CASE("ce- headers without ce-specversion are refused unless the mode is structured") {
  const ce::Headers headers{{"Ce-Id", "i"}, {"ce-source", "/s"}, {"ce-type", "t"}};
  check_mentions(refusal_of([&] { ce::from_http(headers, "{}"); }), {"ce-type", "ce-specversion"});
  check_mentions(refusal_of([&] { ce::from_nats(headers, "{}"); }), {"ce-specversion"});
  CHECK(ce::from_http({{"ce-id", "i"}, {"Content-Type", "application/cloudevents+json"}},
                      cloudevent())
            .at(0)
            .id() == "i");
}

TEST_CASE("a relative dataschema is kept and is not written as the attribute") {
  const Event event = ce::from_json(cloudevent(R"("dataschema":"#")"));
  CHECK(event.metadata().at("ce:dataschema") == "#");
  CHECK(!written(event).contains("dataschema"));
  CHECK(ce::from_json(ce::to_json(event)) == event);
}

TEST_CASE("a CloudEvent's unique ID depends on its source and id") {
  const Event native({.id = "i", .type = "t", .source = "/s"});
  const Event event = ce::from_json(cloudevent());
  const Event other = ce::from_json(ce::to_json(Event({.id = "i", .type = "t", .source = "/o"})));
  CHECK(native.unique_id() == "i");
  CHECK(event.id() == "i");
  CHECK(event.unique_id() != other.unique_id());
  CHECK(event.natural_key() != other.natural_key());
  for (const Event& copy : {ce::from_http(binary_headers({}), "").at(0),
                            Event::from_protobuf(event.protobuf()), Event(event.envelope())}) {
    CHECK(copy.unique_id() == event.unique_id());
  }

  // This is how the service's log holds it.
  const Event logged({.id = event.unique_id(),
                      .type = "t",
                      .source = "/s",
                      .time = event.time(),
                      .metadata = {{"ce:id", "i"}}});
  CHECK(logged.unique_id() == event.unique_id());
  CHECK(ce::to_json(logged) == ce::to_json(event));
}

TEST_CASE("a CloudEvent's id may be longer than an ID") {
  json::object original = json::parse(cloudevent()).as_object();
  original["id"] = std::string(300, 'x');
  check_comes_back(original);
  const Event event = ce::from_json(json::serialize(original));
  CHECK(event.unique_id() == event.id());
}

TEST_CASE("the largest event survives a round trip through a CloudEvent") {
  const auto sized = [](std::size_t bytes) {
    return Event({.id = "i", .type = "t", .source = "/s"}, Bytes{"a/b", std::string(bytes, 'x')});
  };
  const Event largest = sized(100'000 + max_event_bytes - sized(100'000).protobuf().size());
  REQUIRE(largest.protobuf().size() == max_event_bytes);
  CHECK((Event::from_protobuf(through_http(largest, ce::Mode::binary).protobuf()) == largest));
}

TEST_CASE("binary data stays binary from mode to mode") {
  const std::string bytes("\0\1\xFF", 3);
  const Event event = ce::from_http(binary_headers({{"Content-Type", "image/png"}}), bytes).at(0);
  CHECK(written(event).at("data_base64") == "AAH/");
  CHECK(!written(event).contains("data"));
  CHECK(ce::to_http(ce::from_json(ce::to_json(event)), ce::Mode::binary).body == bytes);
}

TEST_CASE("header values are decoded once and written percent-encoded") {
  for (const auto& [sent, read] : {std::pair("a%20b", "a b"),
                                   {"%2520", "%20"},
                                   {"100%", "100%"},
                                   {"%e2%82%ac%41", "€A"},
                                   {R"("a \"b\"%21")", "a \"b\"!"}}) {
    CHECK(ce::from_http(binary_headers({{"ce-FOO", sent}}), "").at(0).metadata().at("foo") == read);
  }
  check_mentions(refusal_of([] { ce::from_http(binary_headers({{"ce-foo", "%C0%A0"}}), ""); }),
                 {"UTF-8"});
  const auto headers =
      ce::to_http(Event({.type = "t", .subject = "Euro € 😀"}), ce::Mode::binary).headers;
  CHECK(std::ranges::count(headers, ce::Headers::value_type(
                                        "ce-subject", "Euro%20%E2%82%AC%20%F0%9F%98%80")) == 1);
}

TEST_CASE("a CloudEvent's time does not depend on the time zone") {
  setenv("TZ", "America/Los_Angeles", 1);  // NOLINT(concurrency-mt-unsafe)
  const auto read = [](const char* time) {
    return ce::from_http(binary_headers({{"ce-time", time}}), "").at(0);
  };
  CHECK(written(read("2018-04-05T18:31:00+01:00")).at("time") == "2018-04-05T17:31:00Z");
  CHECK(written(read("2018-04-05T17:31:00.123456789Z")).at("time") ==
        "2018-04-05T17:31:00.123456789Z");
  for (const char* time : {"2018-04-05T10:31:00-07:00[America/Los_Angeles]",
                           "2018-04-05T17:31:00GMT", "2018-04-05T17:31Z"}) {
    CHECK_THROWS_AS(read(time), Error);
  }
}

TEST_CASE("over NATS the data's type is an attribute and no headers mean structured") {
  CHECK(ce::from_nats(binary_headers({{"ce-datacontenttype", "application/json"}}), "[1]")
            .payload_json() == "[1]");
  CHECK(ce::from_nats({}, cloudevent(R"("data":[1])")).payload_json() == "[1]");
}

TEST_CASE("the A3S dialect is written on request and read flat or nested") {
  const Event event({.id = "i",
                     .source = "s",
                     .time = Time(1'780'000'000, 120'999'999),
                     .subject = "a.b",
                     .metadata = {{"Some_Key", "v"}}});
  const std::string text = ce::to_json(event, ce::Dialect::a3s);
  CHECK(
      text ==
      R"({"specversion":"1.0","source":"s","id":"i","type":"a3s.event","subject":"a.b","a3scategory":"",)"
      R"("a3ssummary":"","a3stimestamp":1780000000120,"time":"2026-05-28T20:26:40.120Z","a3sversion":1,)"
      R"("a3smeta_Some_Key":"v"})");
  CHECK((ce::from_json(text).metadata() == event.metadata()));
  CHECK(written(Event({.type = "a.b"}), ce::Dialect::a3s).at("a3seventtype") == "a.b");

  const Event nested = ce::from_json(
      R"({"specversion":"1.0","id":"i","source":"s","type":"a3s.event","extensions":{"a3scategory":"c",)"
      R"("a3sversion":3,"a3ssummary":"s","a3stimestamp":1780000000120,"a3seventtype":"x.y","a3smeta_k-1":"v"}})");
  CHECK(
      nested.to_json() ==
      R"({"ID":"i","Type":"x.y","Tenant":"default","Source":"s","Time":"2026-05-28T20:26:40.12Z",)"
      R"("Payload":null,"Category":"c","Summary":"s","Version":3,"Metadata":{"k-1":"v"}})");
}

TEST_CASE("the CloudEvents conformance cases") {
  const auto folder = test_data("cloudevents-conformance/format/json/");
  if (!folder) return;
  const auto cases_in = [&](const char* file) {
    const std::string text = rig::read_file(*folder + file);
    json::array cases = json::parse(without_byte_order_mark(text)).at("tests").as_array();
    REQUIRE(!cases.empty());
    return cases;
  };
  const auto read_batch = [](const json::value& test) {
    return ce::from_http({{"content-type", "Application/CloudEvents-Batch+JSON"}},
                         json::serialize(test.at("batch")));
  };
  for (const json::value& test : cases_in("valid-events.json"))
    check_comes_back(test.at("event").as_object());
  for (const json::value& test : cases_in("invalid-events.json")) {
    CHECK_THROWS_AS_MESSAGE(ce::from_json(json::serialize(test.at("event"))), Error,
                            json::serialize(test));
  }
  for (const json::value& test : cases_in("valid-batches.json")) {
    CHECK(read_batch(test).size() == test.at("batch").as_array().size());
  }
  for (const json::value& test : cases_in("invalid-batches.json"))
    CHECK_THROWS_AS(read_batch(test), Error);
}

TEST_CASE("the specification's examples are the same event in both modes") {
  const auto folder = test_data("cloudevents-spec/examples/");
  if (!folder) return;
  for (const std::string name : {"base64-no-contenttype", "json-number", "json-object",
                                 "json-string-no-contenttype", "xml-string"}) {
    CAPTURE(name);
    const std::string structured = rig::read_file(*folder + name + ".json");
    check_comes_back(json::parse(structured).as_object());
    const std::string request = rig::read_file(*folder + name + ".http-binary.txt");
    std::string_view rest = request;
    ce::Headers headers;
    for (std::string_view line = take_until(rest, '\n'); !line.empty();
         line = take_until(rest, '\n')) {
      const std::string_view header = take_until(line, ':');
      headers.emplace_back(header, trim(line));
    }
    const Event event = ce::from_json(structured);
    CHECK(ce::from_http(headers, trim(rest)).at(0).payload_json() == event.payload_json());
    const ce::Headers ours = ce::to_http(event, ce::Mode::binary).headers;
    for (const auto& header : headers)
      CHECK_MESSAGE(std::ranges::count(ours, header) == 1, header.first);
  }
}

}  // namespace busway::test
