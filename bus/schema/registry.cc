#include <algorithm>
#include <array>
#include <atomic>
#include <map>
#include <unordered_map>

#include <busway/schemas.h>

#include "base/per_thread.h"
#include "base/shared_mutex.h"
#include "bus/catalog/channel_name.h"
#include "bus/event/event_access.h"
#include "bus/event/json_reader.h"
#include "bus/event/json_text.h"
#include "bus/schema/json_schema.h"

namespace busway {
namespace {

struct RegisteredVersion {
  Schema schema;
  std::shared_ptr<const JsonSchema> compiled;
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

void check_required(const Schema& schema, std::string_view payload) {
  auto& reader = per_thread<JsonReader, struct RequiredFields>();
  auto& present = per_thread<std::vector<bool>, struct PresentFields>();
  present.assign(schema.required.size(), false);
  reader.read("Payload", payload, [&](JsonValue root) {
    if (root.type().value() != JsonType::object) return;
    for_each_member(root, [&](std::string_view key, JsonValue) {
      const auto found = std::ranges::lower_bound(schema.required, key, std::less<>());
      if (found != schema.required.end() && *found == key)
        present[found - schema.required.begin()] = true;
    });
  });
  if (const auto missing = std::ranges::find(present, false); missing != present.end()) {
    refuse("{}: Payload.{} is required by version {} of its schema", schema.type,
           printable(schema.required[missing - present.begin()]), schema.version);
  }
}

void check_against(const RegisteredVersion& version, const Event& event) {
  const Schema& schema = version.schema;
  if (schema.required.empty() && !version.compiled) return;
  if (EventAccess::payload_field(event) != json_field) {
    refuse("{}: Payload must be JSON, to be checked against version {} of its schema", schema.type,
           schema.version);
  }
  const std::string_view payload = EventAccess::payload(event);
  if (!schema.required.empty()) check_required(schema, payload);
  if (!version.compiled) return;
  if (const std::string violation = version.compiled->first_violation(payload);
      !violation.empty()) {
    refuse("{}: {} (version {})", schema.type, violation, schema.version);
  }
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
  std::unordered_map<std::string, RegisteredType, TextHash, std::equal_to<>> types
      GUARDED_BY(mutex);
  std::atomic<std::uint64_t> unregistered_versions = 0;
};

SchemaRegistry::SchemaRegistry() : state_(std::make_unique<State>()) {}
SchemaRegistry::~SchemaRegistry() = default;

bool SchemaRegistry::add(Schema schema) {
  check_type(schema.type);
  if (schema.version == 0) refuse("a schema's version must be 1 or more");
  std::ranges::sort(schema.required);
  schema.required.erase(std::ranges::unique(schema.required).begin(), schema.required.end());
  if (!is_utf8(schema.description) ||
      !std::ranges::all_of(schema.required, [](const auto& field) { return is_utf8(field); })) {
    refuse("a schema's text must be UTF-8");
  }
  std::shared_ptr<const JsonSchema> compiled;
  if (!schema.json_schema.empty()) {
    schema.json_schema =
        compact_json("the JSON Schema", without_byte_order_mark(schema.json_schema));
    compiled = std::make_shared<const JsonSchema>(schema.json_schema);
  }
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
  const std::uint32_t version = schema.version;
  type.versions.emplace(version, RegisteredVersion{std::move(schema), std::move(compiled)});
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

std::uint64_t SchemaRegistry::unregistered_versions() const {
  return state_->unregistered_versions;
}

}  // namespace busway
