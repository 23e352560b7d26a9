#pragma once

#include <cstdint>
#include <string_view>

#include "bus/catalog/fields.h"
#include "base/text.h"

namespace busway {

/// Where in a payload a field is, for messages.
struct Place {
  std::string_view channel;
  /// The nested object that holds the field, if one does.
  std::string_view parent{};
};

[[noreturn]] void refuse_field(const Place& place, std::string_view field, std::string_view rule);

void check_text_rules(const Place& place, const FieldSpec& spec, std::string_view text);
void check_bounds(const Place& place, const FieldSpec& spec, std::int64_t value);

inline void check_value(const Place& place, const FieldSpec& spec, const std::string& text) {
  if (!is_utf8(text)) refuse_field(place, spec.name, "must be UTF-8");
  if (spec.format != TextFormat::any_text || !spec.one_of.empty() || spec.max_bytes != 0) {
    check_text_rules(place, spec, text);
  }
}

inline void check_value(const Place& place, const FieldSpec& spec, std::int64_t value) {
  if (spec.min || spec.max) check_bounds(place, spec, value);
}

inline void check_value(const Place& /*place*/, const FieldSpec& /*spec*/, Time /*time*/) {}

inline void check_value(const Place& place, const FieldSpec& spec,
                        const std::vector<std::string>& list) {
  for (const std::string& text : list) check_value(place, spec, text);
}

inline void check_value(const Place& place, const FieldSpec& spec, const TextMap& map) {
  for (const auto& [key, text] : map) {
    check_value(place, spec, key);
    check_value(place, spec, text);
  }
}

template <class T>
void check_fields(const Place& place, const T& object);

template <DeclaredObject T>
void check_value(const Place& place, const FieldSpec& spec, const T& object) {
  check_fields({place.channel, spec.name}, object);
}

template <class T>
std::string_view text_field(const T& object, std::string_view name) {
  std::string_view text;
  for_each_field(object, [&]<class Member>(const FieldSpec& spec, const Member& member) {
    if constexpr (std::is_same_v<Member, std::string>) {
      if (spec.name == name) text = member;
    }
  });
  return text;
}

/// Applies every rule of the catalog to a payload struct.
template <class T>
void check_fields(const Place& place, const T& object) {
  for_each_field(object, [&]<class Member>(const FieldSpec& spec, const Member& member)
                             __attribute__((always_inline)) {
    if (!is_present(member)) {
      if (!spec.optional) refuse_field(place, spec.name, "is required");
      return;
    }
    check_value(place, spec, value_of(member));
    if constexpr (std::is_same_v<Member, std::string>) {
      if (!spec.same_as.empty() && member != text_field(object, spec.same_as)) {
        refuse_field(place, spec.name, "must equal " + std::string(spec.same_as));
      }
    }
  });
}

}  // namespace busway
