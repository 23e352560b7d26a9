#include <algorithm>
#include <array>
#include <atomic>
#include <map>

#include <busway/schemas.h>

#include "base/fail.h"
#include "base/shared_mutex.h"
#include "base/text.h"
#include "bus/catalog/channel_name.h"
#include "bus/event/channel_map.h"
#include "bus/event/event_access.h"
#include "bus/event/json_text.h"
#include "bus/schema/json_schema.h"
#include "bus/schema/protobuf_types.h"

namespace busway {
namespace {

struct RegisteredVersion {
  Schema schema;
  std::unique_ptr<const JsonSchema> compiled{};
  std::unique_ptr<const ProtobufTypes> protobuf{};
};

struct RegisteredType {
  TypeSettings settings;
  /// Entries are never changed or removed.
  std::map<std::uint32_t, RegisteredVersion> versions;
};

void check_type(std::string_view type) {
  if (type.empty()) refuse("a schema needs a type");
  if (check_channel_name(type) != nullptr || type == untyped_channel) {
    refuse("{} is built in, and cannot be redefined", type);
  }
}

void check_compatibility(const Schema& older, const Schema& newer, Compatibility mode) {
  static constexpr std::array names{"backward", "forward", "full", "none"};
  const auto forbid = [&](const Schema& has, const Schema& lacks, std::string_view change) {
    for (const std::string& field : has.required) {
      if (std::ranges::binary_search(lacks.required, field)) continue;
      fail(ErrorCode::conflict,
           "{}: version {} {} the required field {} after version {}, which {} compatibility "
           "forbids",
           newer.type, newer.version, change, quote(field), older.version,
           names.at(static_cast<std::size_t>(mode)));
    }
  };
  if (mode == Compatibility::backward || mode == Compatibility::full) forbid(newer, older, "adds");
  if (mode == Compatibility::forward || mode == Compatibility::full)
    forbid(older, newer, "removes");
}

RegisteredVersion compile(Schema schema) {
  if (schema.version == 0) refuse("a schema's version must be 1 or more");
  std::ranges::sort(schema.required);
  schema.required.erase(std::ranges::unique(schema.required).begin(), schema.required.end());
  if (!is_utf8(schema.description) ||
      !std::ranges::all_of(schema.required, [](const auto& field) { return is_utf8(field); })) {
    refuse("a schema's text must be UTF-8");
  }
  if (schema.json_schema.empty() && !schema.documents.empty())
    refuse("a schema has documents, but no JSON Schema that refers to them");
  if (schema.descriptor_set.empty() != schema.message.empty())
    refuse("a Protocol Buffers schema needs both a descriptor set and the name of a message");
  RegisteredVersion version{std::move(schema)};
  Schema& own = version.schema;
  if (!own.message.empty()) {
    if (!own.required.empty() || !own.json_schema.empty())
      refuse("a schema that has a descriptor set cannot have required fields or a JSON Schema too");
    version.protobuf = std::make_unique<const ProtobufTypes>(own.descriptor_set);
    if (!version.protobuf->has(own.message)) {
      refuse("the descriptor set has no message {}; give its full name, with the package",
             quote(own.message));
    }
  }
  if (own.json_schema.empty()) return version;
  own.json_schema =
      std::string(compact_json("the JSON Schema", without_byte_order_mark(own.json_schema)));
  for (auto& [name, text] : own.documents) {
    if (name.empty() || !is_label(name)) refuse("each document needs a URI or a path as its name");
    text = std::string(compact_json("the document " + quote(name), without_byte_order_mark(text)));
  }
  version.compiled = std::make_unique<const JsonSchema>(own.json_schema, own.documents);
  return version;
}

void check_required(const Schema& schema, const JsonNode& payload) {
  if (schema.required.empty()) return;
  auto& present = per_thread<std::vector<bool>, struct PresentFields>();
  present.assign(schema.required.size(), false);
  for (const JsonNode& member : payload) {
    const auto found = std::ranges::lower_bound(schema.required, member.key, std::less<>());
    if (payload.kind == JsonKind::object && found != schema.required.end() && *found == member.key)
      present[found - schema.required.begin()] = true;
  }
  if (const auto missing = std::ranges::find(present, false); missing != present.end()) {
    refuse("{}: Payload.{} is required by version {} of its schema", schema.type,
           printable(schema.required[missing - present.begin()]), schema.version);
  }
}

void check_against(const RegisteredVersion& version, const Event& event) {
  const Schema& schema = version.schema;
  const auto refuse_if_violated = [&](const std::string& violation) {
    if (!violation.empty()) refuse("{}: {} (version {})", schema.type, violation, schema.version);
  };
  if (version.protobuf)
    refuse_if_violated(version.protobuf->first_violation(event, schema.message));
  if (schema.required.empty() && !version.compiled) return;
  if (EventAccess::payload_field(event) != json_field) {
    refuse("{}: Payload must be JSON, to be checked against version {} of its schema", schema.type,
           schema.version);
  }
  with_json_document(EventAccess::payload(event), [&](const JsonDocument& payload) {
    check_required(schema, payload.root());
    if (version.compiled) refuse_if_violated(version.compiled->first_violation(payload));
  });
}

}  // namespace

struct SchemaRegistry::State {
  /// Returns null if the event has no schema. The result stays valid without the lock.
  const RegisteredVersion* version_for(const Event& event, bool for_bus) {
    const ReaderLock lock(mutex);
    const auto type = types.find(event.type());
    if (type == types.end()) return nullptr;
    if (for_bus && type->second.settings.durable) refuse_as_durable(event.type());
    const auto& versions = type->second.versions;
    if (const auto found = versions.find(event.version()); found != versions.end()) {
      return &found->second;
    }
    if (!versions.empty()) ++unregistered_versions;
    return nullptr;
  }

  SharedMutex mutex;
  ChannelMap<RegisteredType> types GUARDED_BY(mutex);
  std::atomic<std::uint64_t> unregistered_versions = 0;
};

SchemaRegistry::SchemaRegistry() : state_(std::make_unique<State>()) {}
SchemaRegistry::~SchemaRegistry() = default;

bool SchemaRegistry::add(Schema schema) {
  check_type(schema.type);
  RegisteredVersion added = compile(std::move(schema));
  schema = added.schema;
  const WriterLock lock(state_->mutex);
  RegisteredType& type = state_->types[schema.type];
  const auto next = type.versions.lower_bound(schema.version);
  if (next != type.versions.end() && next->first == schema.version) {
    if (next->second.schema == schema) return false;
    fail(ErrorCode::conflict, "{}: version {} is registered with other content, and never changes",
         schema.type, schema.version);
  }
  if (next != type.versions.begin())
    check_compatibility(std::prev(next)->second.schema, schema, type.settings.compatibility);
  if (next != type.versions.end())
    check_compatibility(schema, next->second.schema, type.settings.compatibility);
  type.versions.emplace(schema.version, std::move(added));
  return true;
}

void SchemaRegistry::configure(std::string_view type, const TypeSettings& settings) {
  check_type(type);
  const WriterLock lock(state_->mutex);
  state_->types[std::string(type)].settings = settings;
}

std::optional<Schema> SchemaRegistry::find(std::string_view type, std::uint32_t version) const {
  const ReaderLock lock(state_->mutex);
  const auto found = state_->types.find(type);
  if (found == state_->types.end() || !found->second.versions.contains(version)) return {};
  return found->second.versions.at(version).schema;
}

std::vector<Schema> SchemaRegistry::all() const {
  std::vector<Schema> schemas;
  const ReaderLock lock(state_->mutex);
  for (const auto& [name, type] : state_->types) {
    for (const auto& [number, version] : type.versions) schemas.push_back(version.schema);
  }
  std::ranges::stable_sort(schemas, {}, &Schema::type);
  return schemas;
}

void SchemaRegistry::check(const Event& event, bool for_bus) const {
  if (EventAccess::is_typed(event)) return;
  if (const RegisteredVersion* version = state_->version_for(event, for_bus)) {
    check_against(*version, event);
  }
}

std::optional<Event> SchemaRegistry::with_json_payload(const Event& event) const {
  if (EventAccess::payload_field(event) != data_field) return {};
  const RegisteredVersion* version = nullptr;
  {
    const ReaderLock lock(state_->mutex);
    const auto type = state_->types.find(event.type());
    if (type == state_->types.end() || !type->second.versions.contains(event.version())) return {};
    version = &type->second.versions.at(event.version());
  }
  if (!version->protobuf) return {};
  return version->protobuf->with_json_payload(event, version->schema.message);
}

std::uint64_t SchemaRegistry::unregistered_versions() const {
  return state_->unregistered_versions;
}

}  // namespace busway
