#include <boost/json.hpp>

#include <map>

#include <busway/catalog.h>

#include "base/text.h"
#include "tests/support/sample_events.h"
#include "tests/unit/generators.h"

// The catalog nests objects only one level deep, which bounds the recursion.
// NOLINTBEGIN(misc-no-recursion)
namespace busway::test {
namespace {

namespace json = boost::json;

json::object valid_object(const PayloadSpec& spec);

json::value valid_value(const FieldSpec& field) {
  switch (field.kind) {
    case FieldKind::integer: return field.min.value_or(0);
    case FieldKind::boolean: return true;
    case FieldKind::time: return "2026-06-01T12:00:00Z";
    case FieldKind::text_list: return json::array{"a"};
    case FieldKind::text_map: return json::object{{"k", "v"}};
    case FieldKind::object: return valid_object(*field.object);
    case FieldKind::text: break;
  }
  if (!field.one_of.empty()) return json::string(split(field.one_of, ' ').back());
  if (field.format == TextFormat::uuid) return "0197A2B4-6e1d-7c3a-9f4e-2d8b5c1a0e7f";
  return field.format == TextFormat::sha256 ? json::string(64, 'a') : json::string("abcd");
}

json::object valid_object(const PayloadSpec& spec) {
  json::object object;
  for (const FieldSpec& field : spec.fields) object[field.name] = valid_value(field);
  return object;
}

// Values that each break one rule of the field, with words that the refusal must have.
std::vector<std::pair<json::value, std::string>> breaches_of(const FieldSpec& field) {
  std::vector<std::pair<json::value, std::string>> breaches{{1.5, "must be"}};
  if (!field.optional)
    breaches.insert(breaches.end(), {{nullptr, "is required"}, {"", "is required"}});
  if (field.kind == FieldKind::integer) {
    breaches.insert(breaches.end(), {{"1", "64-bit integer"}, {UINT64_MAX, "64-bit integer"}});
    if (field.min) breaches.emplace_back(*field.min - 1, std::to_string(*field.min));
    if (field.max) breaches.emplace_back(*field.max + 1, std::to_string(*field.max));
  }
  if (field.kind == FieldKind::boolean && field.min) breaches.emplace_back(false, "must be true");
  if (field.kind == FieldKind::time) breaches.emplace_back("yesterday", "RFC 3339");
  if (field.kind == FieldKind::time && !field.optional) {
    breaches.emplace_back("0001-01-01T00:00:00Z", "is required");
  }
  if (field.kind == FieldKind::text_list)
    breaches.emplace_back(json::array{1, 2}, "list of strings");
  if (field.kind == FieldKind::text_map) breaches.emplace_back(json::object{{"k", 1}}, "strings");
  if (!field.one_of.empty()) breaches.emplace_back("private words", "must be");
  if (field.max_bytes > 0) breaches.emplace_back(json::string(field.max_bytes + 1, 'a'), "at most");
  if (!field.same_as.empty()) {
    breaches.emplace_back("00000000-0000-0000-0000-000000000000", "must equal result_id");
  }
  const std::map<TextFormat, std::string> formats{{TextFormat::uuid, "UUID"},
                                                  {TextFormat::sha256, "lower-case hex"},
                                                  {TextFormat::base64, "base64"},
                                                  {TextFormat::code, "must match"}};
  if (formats.contains(field.format)) {
    breaches.emplace_back("private words", formats.at(field.format));
    breaches.emplace_back(json::string(64, field.format == TextFormat::base64 ? '-' : 'A'),
                          formats.at(field.format));
  }
  return breaches;
}

class RuleBreaker {
 public:
  RuleBreaker(const ChannelSpec& channel, const PayloadSpec& spec)
      : channel_(channel), root_(valid_object(spec)) {
    CHECK(publish().payload_json() == json::serialize(root_));
    break_all(spec, root_, "Payload.");
  }

 private:
  [[nodiscard]] Event publish() const {
    return Event({.id = "i", .type = channel_.name, .time = rig::sample_time, .version = 9},
                 Json{json::serialize(root_)});
  }

  void check_refused(const std::string& field, const std::string& rule) const {
    const std::string message = refusal_of([&] { std::ignore = publish(); });
    check_mentions(message, {channel_.name, field + " ", rule});
    CHECK(!contains(message, "private"));
  }

  void break_all(const PayloadSpec& spec, json::object& object, const std::string& path) {
    for (const FieldSpec& field : spec.fields) {
      const std::string name = path + std::string(field.name);
      CAPTURE(name);
      for (const auto& [value, rule] : breaches_of(field)) {
        object[field.name] = value;
        check_refused(name, rule);
      }
      if (field.optional && field.object != nullptr) {
        object[field.name] = json::object();
        CHECK_NOTHROW(std::ignore = publish());
      }
      if (field.optional) {
        for (const json::value& blank : {json::value(), json::value("")}) {
          object[field.name] = blank;
          CHECK_NOTHROW(std::ignore = publish());
        }
      }
      object.erase(field.name);
      field.optional ? void(publish()) : check_refused(name, "is required");
      object[field.name] = field.such_as.empty() ? valid_value(field) : "newer value";
      if (field.object != nullptr)
        break_all(*field.object, object[field.name].as_object(), name + ".");
    }
    object["extra"] = "private words";
    if (spec.closed) {
      check_refused(path + "extra", "closed");
    } else {
      check_mentions(publish().payload_json(), {R"("extra":"private words")"});
    }
    object.erase("extra");
  }

  const ChannelSpec& channel_;
  json::object root_;
};

Strings channels_where(bool (*test)(const ChannelSpec&)) {
  Strings names;
  for (const ChannelSpec& channel : catalog()) {
    if (test(channel)) names.emplace_back(channel.name);
  }
  return names;
}

}  // namespace

TEST_CASE("the catalog has 39 channels") {
  CHECK(catalog().size() == 39);
  CHECK(channels_where([](const ChannelSpec& c) { return c.transport == Transport::typed; }) ==
        Strings{"edge.observed", "cost.sampled", "finding.reported", "metric.sampled"});
  CHECK(channels_where([](const ChannelSpec& c) { return c.transport == Transport::json; }) ==
        Strings{"guardrail.observed", "approval.requested", "approval.resolved", "policy.changed",
                "workflow.signal"});
  CHECK(channels_where([](const ChannelSpec& c) { return c.stable; }) ==
        Strings{"edge.observed", "cost.sampled", "finding.reported", "audit.recorded"});
  CHECK(channels_where([](const ChannelSpec& c) { return c.editors_only; }) ==
        Strings{"edge.observed", "metric.sampled", "guardrail.observed"});
  CHECK(find_channel(channels::work_lease_ended)->permission == "sessions:lease:read");
  CHECK(find_channel("order.paid") == nullptr);
}

TEST_CASE("each rule of each payload gives a refusal that names the channel and field and rule") {
  for (const ChannelSpec& channel : catalog()) {
    for (const PayloadSpec* spec : {channel.payload, channel.other_payload}) {
      if (spec != nullptr) RuleBreaker(channel, *spec);
    }
  }
}

TEST_CASE("a struct is checked by the same rules as JSON") {
  check_mentions(refusal_of([] { Event({}, PolicyChange{"p", "rbac", "created"}); }),
                 {"policy.changed", "Payload.Kind", "one of abac, approval"});
  check_mentions(
      refusal_of([] { Event({.type = "cost.sampled"}, PolicyChange{"p", "abac", "created"}); }),
      {"must be a CostSample"});
  check_mentions(refusal_of([] { Event({.type = "policy.changed"}, Json{R"({"policyid":"p"})"}); }),
                 {"PolicyID is required", "case-sensitive"});
  check_mentions(
      refusal_of([] { Event({.type = "policy.changed"}, Json{R"({"Op":"a","Op":"b"})"}); }),
      {"Op appears twice"});
}

TEST_CASE("durable payloads are built and read as structs and start with their fixed values") {
  const std::string uuid = "0197a2b4-6e1d-7c3a-9f4e-2d8b5c1a0e7f";
  const MessageDerivedV1 derived{.command = "reroute",
                                 .source_message_id = uuid,
                                 .message_id = uuid,
                                 .recipient = {"agent", "a-1"},
                                 .version = 2,
                                 .plan_hash = std::string(64, '0')};
  const Event event({.id = "i", .type = channels::work_message_rerouted, .time = rig::sample_time},
                    derived);
  check_mentions(event.payload_json(),
                 {R"("schema_version":1)", R"("state":"published")", R"("automation_depth":0)"});
  CHECK((event.as<MessageDerivedV1>() == derived));

  // Readers tolerate what a newer publisher added, even to a closed payload.
  std::string newer = event.payload_json();
  newer.insert(1, R"("added":[1],)");
  CHECK((Event({.type = "copy"}, Json{newer}).as<MessageDerivedV1>() == derived));
}

TEST_CASE("natural keys are made of the declared fields and the tenant") {
  const auto keyed_fields = [](std::string_view channel) {
    const PayloadSpec& spec = *find_channel(channel)->payload;
    const auto key_of = [&](const json::object& payload, const char* id) {
      return Event({.id = id, .type = channel, .time = rig::sample_time},
                   Json{json::serialize(payload)})
          .natural_key();
    };
    Strings names;
    for (const FieldSpec& field : spec.fields) {
      json::object changed = valid_object(spec);
      json::value& value = changed[field.name];
      switch (field.kind) {
        case FieldKind::integer: value = 5; break;
        case FieldKind::boolean: value = false; break;
        case FieldKind::time: value = "2026-06-01T12:00:00.000000001Z"; break;
        case FieldKind::text_map: value = json::object{{"k", "w"}}; break;
        default: value = field.one_of.empty() ? "dcba" : split(field.one_of, ' ').front();
      }
      if (key_of(changed, "a") != key_of(valid_object(spec), "b")) names.emplace_back(field.name);
    }
    return names;
  };
  CHECK(keyed_fields("edge.observed") == Strings{"OriginKind", "OriginRef", "ResourceKind",
                                                 "ResourceRef", "Mode", "Source", "ObservedAt"});
  CHECK(keyed_fields("metric.sampled") ==
        Strings{"Name", "SubjectKind", "SubjectRef", "OccurredAt", "Dimensions"});
  CHECK(keyed_fields("audit.recorded") == Strings{"Seq"});
  CHECK(Event({.id = "i", .type = "a"}).natural_key() ==
        Event({.id = "i", .type = "a"}).natural_key());
  CHECK(Event({.id = "i", .type = "a"}).natural_key() !=
        Event({.id = "i", .type = "a", .tenant = "t"}).natural_key());
}

}  // namespace busway::test
// NOLINTEND(misc-no-recursion)
