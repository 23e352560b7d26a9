#include "bus/catalog/payload_json_reader.h"

#include <bitset>

#include "base/per_thread.h"
#include "base/time_text.h"
#include "bus/catalog/rules.h"
#include "bus/event/json_reader.h"
#include "bus/event/json_text.h"

// The catalog nests objects only one level deep, which bounds the recursion.
// NOLINTBEGIN(misc-no-recursion)

namespace busway {
namespace {

bool is_empty_optional_object(const FieldSpec& field, JsonValue value) {
  return field.kind == FieldKind::object && field.optional &&
         value.type().value() == JsonType::object && value.count_fields().value() == 0;
}

class ObjectReader {
 public:
  ObjectReader(FieldPath path, const PayloadSpec& spec, std::string* unknown)
      : place_(path), spec_(spec), unknown_(unknown) {}

  void read(JsonValue object, std::span<const FieldSlot> slots) {
    for_each_member(object, [&](std::string_view key, JsonValue value) {
      const std::size_t index = find(key);
      if (index == slots.size()) {
        read_unknown(key, value);
        return;
      }
      if (seen_[index]) refuse_field(place_, key, "appears twice");
      seen_[index] = true;
      if (is_blank(value) || is_empty_optional_object(spec_.fields[index], value)) return;
      filled_[index] = true;
      std::visit([&](auto* member) { read_value(spec_.fields[index], value, fill(*member)); },
                 slots[index]);
    });
    for (std::size_t i = 0; i < slots.size(); ++i) {
      if (!filled_[i] && !spec_.fields[i].optional) refuse_missing(spec_.fields[i]);
    }
  }

 private:
  // Keys usually come in their declared order, so the search starts after the last match.
  std::size_t find(std::string_view key) {
    const std::size_t count = spec_.fields.size();
    for (std::size_t tried = 0; tried < count; ++tried) {
      const std::size_t index = next_;
      next_ = index + 1 == count ? 0 : index + 1;
      if (spec_.fields[index].name == key) return index;
    }
    return count;
  }

  void read_unknown(std::string_view key, JsonValue value) {
    unknown_keys_.push_back(key);
    if (unknown_ == nullptr) return;
    if (spec_.closed) refuse_field(place_, key, "is not a field of this closed payload");
    *unknown_ += unknown_->empty() ? '{' : ',';
    append_json_string(*unknown_, key);
    unknown_->append(":").append(minify_json(check_json(value, 1)));
  }

  [[noreturn]] void refuse_missing(const FieldSpec& field) const {
    for (const std::string_view key : unknown_keys_) {
      if (equal_ignoring_case(key, field.name)) {
        refuse_field(place_, field.name,
                     fmt::format("is required; a payload's keys are case-sensitive, and it has {}",
                                 quote(key)));
      }
    }
    refuse_field(place_, field.name, "is required");
  }

  template <class T>
  [[nodiscard]] T expect(const FieldSpec& field, const std::optional<T>& value,
                         std::string_view kind) const {
    if (!value) refuse_field(place_, field.name, fmt::format("must be {}", kind));
    return *value;
  }

  void read_value(const FieldSpec& field, JsonValue value, std::string& text) const {
    text = expect(field, json_string(value), "a string");
  }
  void read_value(const FieldSpec& field, JsonValue value, std::int64_t& number) const {
    number = expect(field, json_integer(value), "a 64-bit integer");
  }
  void read_value(const FieldSpec& field, JsonValue value, bool& flag) const {
    flag = expect(field, json_boolean(value), "true or false");
  }
  void read_value(const FieldSpec& field, JsonValue value, Time& time) const {
    time = expect(field, try_parse_time(json_string(value).value_or("")), time_rule);
  }
  void read_value(const FieldSpec& field, JsonValue value, TextMap& map) const {
    if (!read_json_map(value, map)) {
      refuse_field(place_, field.name, "must be an object of strings, with each key once");
    }
  }
  void read_value(const FieldSpec& field, JsonValue value, std::vector<std::string>& list) const {
    if (value.type().value() != JsonType::array) {
      refuse_field(place_, field.name, "must be a list of strings");
    }
    for (JsonValue element : value.get_array()) {
      list.emplace_back(expect(field, json_string(element), "a list of strings"));
    }
  }
  template <DeclaredObject T>
  void read_value(const FieldSpec& field, JsonValue value, T& object) const {
    if (value.type().value() != JsonType::object) {
      refuse_field(place_, field.name, "must be an object");
    }
    ObjectReader({place_.channel, field.name}, *field.object, unknown_)
        .read(value, slots_of(object));
  }

  FieldPath place_;
  const PayloadSpec& spec_;
  std::string* unknown_;
  std::vector<std::string_view> unknown_keys_;
  std::bitset<64> seen_;
  std::bitset<64> filled_;
  std::size_t next_ = 0;
};

}  // namespace

void read_payload_json(std::string_view channel, std::string_view text, const PayloadSpec& spec,
                       std::span<const FieldSlot> slots, std::string* unknown) {
  auto& reader = per_thread<JsonReader, struct BuiltInPayload>();
  reader.read("Payload", text, [&](JsonValue root) {
    if (root.type().value() != JsonType::object) {
      refuse("{}: Payload must be an object, with the fields of {}", channel, spec.name);
    }
    ObjectReader({channel}, spec, unknown).read(root, slots);
  });
  if (unknown != nullptr && !unknown->empty()) *unknown += '}';
}

}  // namespace busway

// NOLINTEND(misc-no-recursion)
