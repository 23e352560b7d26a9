#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "bus/catalog/declared.h"

/// Compile-time reflection on the payload structs. The generator writes a `Declared<T>` for each
/// struct, which lists its fields and their rules.
namespace busway {

template <class T>
concept DeclaredObject = requires { Declared<T>::spec; };

/// Represents one field as a type, so that its FieldSpec is known at compile time.
template <class T, std::size_t index>
struct Field {
  static constexpr const FieldSpec& spec = std::get<index>(Declared<T>::fields);
  static constexpr auto member = std::get<index>(Declared<T>::members);
};

template <class T, class Function, std::size_t... index>
[[gnu::always_inline]] inline void visit_fields(T& object, Function& visit,
                                                std::index_sequence<index...> /*unused*/) {
  using Plain = std::remove_const_t<T>;
  (visit(Field<Plain, index>(), object.*Field<Plain, index>::member), ...);
}

/// Calls `visit(field, member)` for each field of a payload struct. The loop is unrolled at compile
/// time, so a field pays only for the rules that it has.
template <class T, class Function>
[[gnu::always_inline]] inline void for_each_field(T& object, Function visit) {
  visit_fields(object, visit,
               std::make_index_sequence<Declared<std::remove_const_t<T>>::fields.size()>());
}

/// Whether a member has a value. A required number or object always has one.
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

/// Makes an optional member present, and returns a reference to its value.
template <class T>
auto& fill(T& member) {
  if constexpr (requires { member.has_value(); }) {
    return member.emplace();
  } else {
    return member;
  }
}

/// Empties a member. A string keeps its memory.
template <class T>
void clear(T& member) {
  if constexpr (requires { member.clear(); }) {
    member.clear();
  } else {
    member = T{};
  }
}

template <class T>
void clear_fields(T& object) {
  for_each_field(object, [](auto /*field*/, auto& member) { clear(member); });
}

}  // namespace busway
