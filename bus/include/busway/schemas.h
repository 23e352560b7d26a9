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
  /// Optional: draft 4, 6 or 7, with references only into itself.
  std::string json_schema{};
  std::string description{};

  bool operator==(const Schema&) const = default;
};

/// How a version's required fields may differ from those of the version before it.
enum class Compatibility : std::uint8_t {
  backward,  ///< None added.
  forward,   ///< None removed.
  full,      ///< The same set.
  none,      ///< Unchecked.
};

/// What belongs to a type rather than to one of its versions.
struct TypeSettings {
  Compatibility compatibility = Compatibility::backward;
  /// Like the built-in durable channels, it is refused by the bus.
  bool durable = false;
};

/// Schemas in memory. Give one to BusOptions to have every publish checked. Thread-safe.
class SchemaRegistry {
 public:
  SchemaRegistry();
  SchemaRegistry(const SchemaRegistry&) = delete;
  SchemaRegistry& operator=(const SchemaRegistry&) = delete;
  ~SchemaRegistry();

  /// False when the same content is there already. Throws Error: `conflict` for other content under
  /// the version, or a break with a neighbouring version; `invalid` for a bad schema or a built-in
  /// channel.
  bool add(Schema schema);
  /// The compatibility mode applies to later calls of `add`.
  void configure(std::string_view type, const TypeSettings& settings);

  [[nodiscard]] std::optional<Schema> find(std::string_view type, std::uint32_t version) const;
  /// By type, then by version.
  [[nodiscard]] std::vector<Schema> all() const;

  /// Throws Error, naming the channel, the field and the rule, when the event breaks the schema of
  /// its type and version. One that has no schema passes. With `for_bus`, a durable type does not.
  void check(const Event& event, bool for_bus = false) const;
  /// How many events have passed because their type is registered and their version is not.
  [[nodiscard]] std::uint64_t unregistered_versions() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace busway
