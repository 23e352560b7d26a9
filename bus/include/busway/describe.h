// Lets every struct that Boost.Describe knows be published and handled, as JSON:
//
//   struct Order { std::string id; std::int64_t cents; };
//   BOOST_DESCRIBE_STRUCT(Order, (), (id, cents))
//
// docs/own-types.md lists the types that a member may have.
#pragma once

#include <boost/describe.hpp>
#include <boost/mp11/algorithm.hpp>

#include <array>
#include <charconv>
#include <cmath>
#include <concepts>
#include <optional>
#include <ranges>
#include <string>
#include <string_view>

#include <busway/error.h>
#include <busway/json_node.h>
#include <busway/payload.h>
#include <busway/time.h>

// NOLINTBEGIN(misc-no-recursion): a struct may contain itself, and a payload's depth is limited
namespace busway::detail {

template <class T>
concept DescribedStruct = boost::describe::has_describe_members<T>::value;
template <class T>
concept DescribedEnum = boost::describe::has_describe_enumerators<T>::value;
/// It has a JsonCodec that the user wrote.
template <class T>
concept HasOwnCodec = JsonPayload<T> && !requires { JsonCodec<T>::is_described; };
template <class T>
concept OptionalValue = std::same_as<T, std::optional<typename T::value_type>>;
template <class T>
concept MapByText =
    std::same_as<typename T::key_type, std::string> && requires { typename T::mapped_type; };

template <class T, class Function>
void for_each_described(Function visit) {
  using namespace boost::describe;
  boost::mp11::mp_for_each<describe_members<T, mod_any_access | mod_inherited>>(visit);
}

template <class T>
void write_described(const T& value, std::string& json);
template <class T>
void read_described(const JsonNode& node, T& value);

// Each element or member is written with a comma after it.
inline void close_container(std::string& json, char bracket) {
  if (json.back() == ',') json.pop_back();
  json += bracket;
}

template <class T>
void write_number(T value, std::string& json) {
  if constexpr (std::floating_point<T>) {
    if (!std::isfinite(value)) throw Error(ErrorCode::invalid, "JSON has no NaN or Infinity");
  }
  std::array<char, 48> digits;  // NOLINT(*-member-init)
  json.append(digits.data(), std::to_chars(digits.begin(), digits.end(), value).ptr);
}

template <class T>
void write_members(const T& value, std::string& json) {
  json += '{';
  for_each_described<T>([&](auto member) {
    constexpr std::string_view name = decltype(member)::name;
    ((json += '"') += name) += "\":";
    write_described(value.*member.pointer, json);
    json += ',';
  });
  close_container(json, '}');
}

template <class T>
void write_described(const T& value, std::string& json) {
  if constexpr (HasOwnCodec<T>) {
    write_with_codec<T>(&value, json);
  } else if constexpr (DescribedStruct<T>) {
    write_members(value, json);
  } else if constexpr (std::same_as<T, bool>) {
    json += value ? "true" : "false";
  } else if constexpr (std::is_arithmetic_v<T>) {
    write_number(value, json);
  } else if constexpr (std::same_as<T, std::string>) {
    append_quoted(json, value);
  } else if constexpr (std::same_as<T, Time>) {
    json += value.is_set() ? '"' + value.to_string() + '"' : "null";
  } else if constexpr (DescribedEnum<T>) {
    const char* name = boost::describe::enum_to_string(value, nullptr);
    if (name == nullptr) throw Error(ErrorCode::invalid, "an enum has a value without a name");
    append_quoted(json, name);
  } else if constexpr (OptionalValue<T>) {
    if (value) return write_described(*value, json);
    json += "null";
  } else if constexpr (MapByText<T>) {
    json += '{';
    for (const auto& [key, item] : value) {
      append_quoted(json, key);
      write_described(item, json += ':');
      json += ',';
    }
    close_container(json, '}');
  } else {
    static_assert(
        requires(T list) { list.resize(0); },
        "a member has a type that cannot travel as JSON; describe it, or give it a "
        "busway::JsonCodec");
    json += '[';
    for (const auto& item : value) {
      write_described<typename T::value_type>(item, json);
      json += ',';
    }
    close_container(json, ']');
  }
}

inline const JsonNode& require_kind(const JsonNode& node, JsonKind kind, std::string_view name) {
  if (node.kind != kind) refuse_json_node(node, "must be ", name);
  return node;  // NOLINT(*-return-const-ref-from-parameter): the document owns it
}

template <class T>
void read_number(const JsonNode& node, T& value) {
  const std::string_view text = require_kind(node, JsonKind::number, "a number").text;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  // Some languages write the integer 4 as 4.0.
  const std::string_view rest(end, text.end());
  const bool is_whole =
      rest.empty() || (rest[0] == '.' && rest.find_first_not_of('0', 1) == std::string_view::npos);
  if (error == std::errc() && is_whole) return;
  refuse_json_node(node, "must fit its member, which is ",
                   std::integral<T> ? "an integer" : "a floating-point number");
}

template <class T>
void read_members(const JsonNode& object, T& value) {
  auto next = require_kind(object, JsonKind::object, "an object").begin();
  for_each_described<T>([&](auto member) {
    constexpr std::string_view name = decltype(member)::name;
    auto& target = value.*member.pointer;
    // Members usually come in the order of the struct.
    const JsonNode* node = next != object.end() && (*next).key == name ? &*next : object.find(name);
    if (node != nullptr) {
      next = JsonNode::Iterator(node + node->extent);
      read_described(*node, target);
    } else if constexpr (OptionalValue<std::remove_cvref_t<decltype(target)>>) {
      target.reset();
    } else {
      refuse_json_node(object, "lacks the member ", name);
    }
  });
}

template <class T>
void read_elements(const JsonNode& array, T& list) {
  list.resize(require_kind(array, JsonKind::array, "an array").size);
  auto item = list.begin();
  for (const JsonNode& element : array) {
    // The elements of a vector<bool> are not objects.
    if constexpr (std::same_as<typename T::value_type, bool>) {
      *item++ = require_kind(element, JsonKind::boolean, "true or false").is_true();
    } else {
      read_described(element, *item++);
    }
  }
}

template <class T>
void read_described(const JsonNode& node, T& value) {
  if constexpr (HasOwnCodec<T>) {
    read_with_codec<T>(node.source, &value);
  } else if constexpr (DescribedStruct<T>) {
    read_members(node, value);
  } else if constexpr (std::same_as<T, bool>) {
    value = require_kind(node, JsonKind::boolean, "true or false").is_true();
  } else if constexpr (std::is_arithmetic_v<T>) {
    read_number(node, value);
  } else if constexpr (std::same_as<T, std::string>) {
    value = require_kind(node, JsonKind::string, "a string").text;
  } else if constexpr (std::same_as<T, Time>) {
    value = read_json_time(node);
  } else if constexpr (DescribedEnum<T>) {
    const std::string name(require_kind(node, JsonKind::string, "a string").text);
    if (name.contains('\0') || !boost::describe::enum_from_string(name.c_str(), value))
      refuse_json_node(node, "must be one of the names of its enum");
  } else if constexpr (OptionalValue<T>) {
    if (node.kind == JsonKind::null) return value.reset();
    read_described(node, value ? *value : value.emplace());
  } else if constexpr (MapByText<T>) {
    value.clear();
    for (const JsonNode& member : require_kind(node, JsonKind::object, "an object"))
      read_described(member, value[std::string(member.key)]);
  } else {
    read_elements(node, value);
  }
}

}  // namespace busway::detail

template <busway::detail::DescribedStruct T>
struct busway::JsonCodec<T> {
  static constexpr bool is_described = true;

  static void write_into(const T& value, std::string& json) { detail::write_members(value, json); }
  static void read_into(std::string_view json, T& value) {
    const auto read_root = [](const detail::JsonNode& root, void* target) {
      detail::read_members(root, *static_cast<T*>(target));
    };
    detail::read_json_nodes(json, read_root, &value);
  }

  static std::string write(const T& value) {
    std::string json;
    write_into(value, json);
    return json;
  }
  static T read(std::string_view json) {
    T value{};
    read_into(json, value);
    return value;
  }
};
// NOLINTEND(misc-no-recursion)
