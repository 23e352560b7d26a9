#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <busway/event.h>

namespace busway {

struct Schema {
  std::string type;
  std::uint32_t version = 1;
  /// Top-level fields that the payload must have. Order and repeats do not matter.
  std::vector<std::string> required{};
  /// An optional JSON Schema of draft 4, 6, 7, 2019-09 or 2020-12. Its references must point into
  /// itself or into `documents`.
  std::string json_schema{};
  std::string description{};
  /// Further JSON Schemas that `json_schema` refers to. A `$ref` finds one by its `$id`, or by its
  /// key here, which is a URI or a path from the folder of `json_schema`.
  TextMap documents{};
  /// Instead of the rules for JSON: the bytes of a FileDescriptorSet, as written by `protoc
  /// --include_imports --descriptor_set_out`, and the full name of the payload's message in it.
  std::string descriptor_set{};
  std::string message{};

  bool operator==(const Schema&) const = default;
};

/// How a version's required fields may differ from those of the version before it.
enum class Compatibility : std::uint8_t {
  backward,  ///< No required field may be added.
  forward,   ///< No required field may be removed.
  full,      ///< The required fields must stay the same.
  none,      ///< Any change is allowed.
};

/// The settings that apply to all versions of a type.
struct TypeSettings {
  Compatibility compatibility = Compatibility::backward;
  /// If true, the bus refuses events of this type, as it does those of the built-in durable
  /// channels.
  bool durable = false;
};

/// Holds schemas in memory. Set one in BusOptions to have every publish checked. Thread-safe.
class SchemaRegistry {
 public:
  SchemaRegistry();
  SchemaRegistry(const SchemaRegistry&) = delete;
  SchemaRegistry& operator=(const SchemaRegistry&) = delete;
  ~SchemaRegistry();

  /// Registers a schema. Returns false if the same schema is registered already. Throws Error with
  /// `conflict` if the version exists with other content, or is incompatible with the version
  /// before or after it. Throws Error with `invalid` for a bad schema or a built-in channel.
  bool add(Schema schema);
  /// The compatibility mode applies to later calls of `add`.
  void configure(std::string_view type, const TypeSettings& settings);

  [[nodiscard]] std::optional<Schema> find(std::string_view type, std::uint32_t version) const;
  /// Returns all schemas, sorted by type and then by version.
  [[nodiscard]] std::vector<Schema> all() const;

  /// Throws Error if the event breaks the schema of its type and version. The message names the
  /// channel, the field and the rule. An event that has no schema passes. With `for_bus`, an event
  /// of a durable type is refused.
  void check(const Event& event, bool for_bus = false) const;
  /// If the payload is a Protocol Buffers message that meets its schema, returns the same event
  /// with the message's JSON form as its payload.
  [[nodiscard]] std::optional<Event> with_json_payload(const Event& event) const;
  /// How many events have passed unchecked because their type has schemas but their version has
  /// none.
  [[nodiscard]] std::uint64_t unregistered_versions() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace busway
