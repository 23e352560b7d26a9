#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include <busway/event.h>

namespace busway {

/// The messages of a Protocol Buffers descriptor set. Thread-safe.
class ProtobufTypes {
 public:
  /// Throws Error unless the bytes are a FileDescriptorSet that has every file that it imports.
  explicit ProtobufTypes(std::string_view descriptor_set);
  ProtobufTypes(const ProtobufTypes&) = delete;
  ProtobufTypes& operator=(const ProtobufTypes&) = delete;
  ~ProtobufTypes();

  [[nodiscard]] bool has(const std::string& message) const;
  /// Says why the payload is not this message, in its binary or its JSON form, or returns an empty
  /// text.
  [[nodiscard]] std::string first_violation(const Event& event, const std::string& message) const;

  /// Returns the event with the JSON form of its binary payload. Returns nothing if the payload is
  /// not the message, or if its JSON form would lose fields or be too large.
  [[nodiscard]] std::optional<Event> with_json_payload(const Event& event,
                                                       const std::string& message) const;
  /// The same, for the message that the event's content type names.
  [[nodiscard]] std::optional<Event> with_json_payload(const Event& event) const;

 private:
  struct Pool;
  std::unique_ptr<Pool> pool_;
};

}  // namespace busway
