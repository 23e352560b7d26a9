#pragma once

#include <concepts>
#include <cstddef>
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

/// A parameter type that accepts any payload. Like std::string_view, it refers to its source and
/// copies nothing.
class Payload {
 public:
  struct Catalog {
    std::size_t index;
    const void* value;
  };
  using Value = std::variant<Json, Bytes, Catalog, const google::protobuf::Message*>;

  // NOLINTBEGIN(*-explicit-*)
  Payload(Json json = {}) : value_(json) {}
  Payload(Bytes bytes) : value_(bytes) {}
  Payload(const google::protobuf::Message& message) : value_(&message) {}
  template <CatalogPayload T>
  Payload(const T& value) : value_(Catalog{T::catalog_index, &value}) {}
  // NOLINTEND(*-explicit-*)

  [[nodiscard]] const Value& value() const { return value_; }

 private:
  Value value_;
};

}  // namespace busway
