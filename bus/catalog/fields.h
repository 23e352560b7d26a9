#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "bus/catalog/declared.h"

namespace busway {

template <class T>
concept DeclaredObject = requires { Declared<T>::spec; };

/// Calls `visit(spec, member)` for each field of a payload struct, unrolled.
template <class T, class Function>
[[gnu::always_inline]] inline void for_each_field(T& object, Function visit) {
  using Declaration = Declared<std::remove_const_t<T>>;
  [&]<std::size_t... index>(std::index_sequence<index...>) {
    (visit(std::get<index>(Declaration::fields), object.*std::get<index>(Declaration::members)),
     ...);
  }(std::make_index_sequence<Declaration::fields.size()>());
}

/// Whether a member holds anything. A required number or object always does.
template <class T>
bool is_present(const T& member) {
  if constexpr (requires { member.empty(); }) return !member.empty();
  if constexpr (requires { member.is_set(); }) return member.is_set();
  if constexpr (requires { member.has_value(); }) return member.has_value();
  return true;
}

/// The value of a member that is present.
template <class T>
const auto& value_of(const T& member) {
  if constexpr (requires { member.has_value(); }) {
    return *member;  // NOLINT(*-unchecked-optional-access)
  } else {
    return member;
  }
}

/// The value of a member, made present.
template <class T>
auto& fill(T& member) {
  if constexpr (requires { member.has_value(); }) {
    return member.emplace();
  } else {
    return member;
  }
}

/// Empties every field, and keeps the strings' memory.
template <class T>
void clear_fields(T& object) {
  for_each_field(object, []<class Member>(const FieldSpec&, Member& member) {
    if constexpr (requires { member.clear(); }) {
      member.clear();
    } else {
      member = Member{};
    }
  });
}

}  // namespace busway
