#pragma once

#include <cstdint>
#include <string_view>

#include "base/text.h"
#include "bus/catalog/fields.h"

namespace busway {

/// Where a field is in a payload, for error messages.
struct FieldPath {
  std::string_view channel;
  /// The nested object that holds the field, if one does.
  std::string_view parent{};
};

/// Throws an Error that names the field and the rule that it breaks.
[[noreturn, gnu::cold]] void refuse_field(const FieldPath& path, std::string_view field,
                                          std::string_view rule);

/// `words` and `allowed` are separated by spaces.
bool is_among(std::string_view text, std::string_view words);
[[noreturn]] void refuse_unlisted(const FieldPath& path, std::string_view field,
                                  std::string_view allowed);

void check_text_rules(const FieldPath& path, const FieldSpec& spec, std::string_view text);
void check_bounds(const FieldPath& path, const FieldSpec& spec, std::int64_t value);

template <class T>
std::string_view text_field(const T& object, std::string_view name) {
  std::string_view text;
  for_each_field(object, [&]<class F, class Member>(F /*field*/, const Member& member) {
    if constexpr (std::is_same_v<Member, std::string>) {
      if (F::spec.name == name) text = member;
    }
  });
  return text;
}

template <class T>
void check_fields(const FieldPath& path, const T& object);

/// Whether the text is one of the field's allowed values, from offset `start` of their list on. The
/// list is split at compile time.
template <class F, std::size_t start = 0>
[[gnu::always_inline]] inline bool is_listed(std::string_view text) {
  constexpr std::string_view rest = F::spec.one_of.substr(start);
  constexpr std::string_view word = rest.substr(0, rest.find(' '));
  if (text.size() == word.size() && std::memcmp(text.data(), word.data(), word.size()) == 0) {
    return true;
  }
  if constexpr (word.size() < rest.size()) return is_listed<F, start + word.size() + 1>(text);
  return false;
}

template <class F, class Value>
[[gnu::always_inline]] inline void check_value(const FieldPath& path, const Value& value) {
  constexpr const FieldSpec& spec = F::spec;
  if constexpr (std::is_same_v<Value, std::string>) {
    if constexpr (!spec.one_of.empty()) {
      if (is_listed<F>(value)) return;
    }
    if (!is_utf8(value)) refuse_field(path, spec.name, "must be UTF-8");
    if constexpr (spec.format != TextFormat::any_text || !spec.one_of.empty() ||
                  spec.max_bytes > 0) {
      check_text_rules(path, spec, value);
    }
  } else if constexpr (spec.min || spec.max) {
    check_bounds(path, spec, value);
  } else if constexpr (spec.kind == FieldKind::text_list) {
    for (const std::string& text : value) check_value<F>(path, text);
  } else if constexpr (spec.kind == FieldKind::text_map) {
    for (const auto& [key, text] : value) {
      check_value<F>(path, key);
      check_value<F>(path, text);
    }
  } else if constexpr (spec.kind == FieldKind::object) {
    check_fields({path.channel, spec.name}, value);
  }
}

/// Applies every rule of the catalog to a payload struct.
template <class T>
void check_fields(const FieldPath& path, const T& object) {
  for_each_field(object,
                 [&]<class F>(F /*field*/, const auto& member) __attribute__((always_inline)) {
                   constexpr const FieldSpec& spec = F::spec;
                   if (__builtin_expect(!is_present(member), F::spec.optional)) {
                     if constexpr (!spec.optional) refuse_field(path, spec.name, "is required");
                     return;
                   }
                   check_value<F>(path, value_of(member));
                   if constexpr (!spec.same_as.empty()) {
                     if (member != text_field(object, spec.same_as)) {
                       refuse_field(path, spec.name, "must equal " + std::string(spec.same_as));
                     }
                   }
                 });
}

}  // namespace busway
