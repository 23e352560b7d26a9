#pragma once

#include <concepts>
#include <cstddef>
#include <string>
#include <string_view>
#include <variant>

namespace google::protobuf {
class Message;
}

namespace busway {

/// JSON text. Publishing checks it and removes its white space. Keys, their order and the digits of
/// numbers are kept.
struct Json {
  std::string_view text = "null";
};

/// Bytes of any other kind.
struct Bytes {
  std::string_view content_type = "application/octet-stream";
  std::string_view data{};
};

/// One of the structs in <busway/payloads.h>.
template <class T>
concept CatalogPayload = requires { T::catalog_index; };

/// A class that protoc generated.
template <class T>
concept ProtobufPayload = std::derived_from<T, google::protobuf::Message>;

/// Specialize this to publish and handle a type of your own, which travels as JSON:
///
///   template <>
///   struct busway::JsonCodec<Order> {
///     static std::string write(const Order& order);
///     static Order read(std::string_view json);  // Throws if the JSON is not an Order.
///   };
///
/// `write` must not make or publish an event itself. <busway/describe.h> specializes this for every
/// struct that Boost.Describe knows.
template <class T>
struct JsonCodec {};

/// A type that has a JsonCodec.
template <class T>
concept JsonPayload = requires(const T& value, std::string_view json) {
  { JsonCodec<T>::write(value) } -> std::convertible_to<std::string>;
  { JsonCodec<T>::read(json) } -> std::convertible_to<T>;
};

/// A type that a payload can be decoded into.
template <class T>
concept TypedPayload = CatalogPayload<T> || ProtobufPayload<T> || JsonPayload<T>;

namespace detail {

// A codec may also have `write_into` and `read_into`, which reuse memory.

template <JsonPayload T>
void write_with_codec(const void* value, std::string& json) {
  const T& typed = *static_cast<const T*>(value);
  if constexpr (requires { JsonCodec<T>::write_into(typed, json); }) {
    JsonCodec<T>::write_into(typed, json);
  } else {
    json += JsonCodec<T>::write(typed);
  }
}

template <JsonPayload T>
void read_with_codec(std::string_view json, void* value) {
  T& typed = *static_cast<T*>(value);
  if constexpr (requires { JsonCodec<T>::read_into(json, typed); }) {
    JsonCodec<T>::read_into(json, typed);
  } else {
    typed = JsonCodec<T>::read(json);
  }
}

}  // namespace detail

/// A parameter type that accepts any payload. Like std::string_view, it refers to its source and
/// copies nothing.
class Payload {
 public:
  struct Catalog {
    std::size_t index;
    const void* value;
  };
  struct Custom {
    void (*append_json)(const void* value, std::string& json);
    const void* value;
  };
  using Value = std::variant<Json, Bytes, Catalog, const google::protobuf::Message*, Custom>;

  // NOLINTBEGIN(*-explicit-*)
  Payload(Json json = {}) : value_(json) {}
  Payload(Bytes bytes) : value_(bytes) {}
  Payload(const google::protobuf::Message& message) : value_(&message) {}
  template <CatalogPayload T>
  Payload(const T& value) : value_(Catalog{T::catalog_index, &value}) {}
  template <JsonPayload T>
  Payload(const T& value) : value_(Custom{detail::write_with_codec<T>, &value}) {}
  // NOLINTEND(*-explicit-*)

  [[nodiscard]] const Value& value() const { return value_; }

 private:
  Value value_;
};

}  // namespace busway
