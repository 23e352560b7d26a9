#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include <busway/payload.h>
#include <busway/text_map.h>
#include <busway/time.h>

namespace busway {

/// The largest size of an event, in its Protocol Buffers form.
inline constexpr std::size_t max_event_bytes = std::size_t{1000} * 1024;
/// The deepest that a JSON payload may nest.
inline constexpr int max_json_depth = 128;
/// The channel of events that have a subject and no type.
inline constexpr std::string_view untyped_channel = "a3s.event";

/// The format that an event was first read from. It decides what identifies the event: see
/// Event::unique_id.
enum class Origin : std::uint8_t {
  envelope,
  cloudevent,
  /// A CloudEvent that had no `time`, so that two copies of it can have different times.
  cloudevent_without_time,
};

/// The fields of an event other than its payload. The views need to stay valid only during the call
/// that takes the envelope.
struct Envelope {
  /// Up to 200 bytes. When it is empty, the event gets a new UUIDv7.
  std::string_view id{};
  /// The channel: up to 200 bytes, in tokens separated by dots. It may be left empty for a built-in
  /// payload that only one channel carries.
  std::string_view type{};
  /// Up to 64 bytes. When it is empty, the tenant is "default".
  std::string_view tenant{};
  /// The component that emits the event.
  std::string_view source{};
  /// When the fact happened. When it is unset, the event gets the current time.
  Time time{};
  std::string_view subject{};
  std::string_view category{};
  std::string_view summary{};
  /// The payload's schema version. 0 leaves it unset, which means 1.
  std::uint32_t version = 0;
  TextMap metadata{};
  /// Set by the CloudEvents readers. The JSON envelope does not carry it.
  Origin origin = Origin::envelope;
};

/// An immutable, valid event. Any number of threads may read one at once.
///
/// The views that it returns are valid for as long as the event is. The event that a handler
/// receives is valid until the handler returns; copy it to keep it.
class Event {
 public:
  /// Checks every rule, and fills in what the envelope leaves empty. Throws Error.
  explicit Event(const Envelope& envelope, const Payload& payload = {});

  /// Reads one JSON envelope, and checks it as the constructor does. Throws Error.
  static Event from_json(std::string_view text);
  /// Reads a `busway.v1.Event`, and checks it as the constructor does. Throws Error.
  static Event from_protobuf(std::string_view bytes);

  Event(const Event& other);
  Event(Event&& other) noexcept = default;
  Event& operator=(const Event& other);
  Event& operator=(Event&& other) noexcept = default;
  ~Event() = default;

  [[nodiscard]] std::string_view id() const { return id_; }
  [[nodiscard]] std::string_view type() const { return type_; }
  [[nodiscard]] std::string_view tenant() const { return tenant_; }
  [[nodiscard]] std::string_view source() const { return source_; }
  [[nodiscard]] Time time() const { return time_; }
  [[nodiscard]] std::string_view subject() const;
  [[nodiscard]] std::string_view category() const;
  [[nodiscard]] std::string_view summary() const;
  [[nodiscard]] std::uint32_t version() const;
  [[nodiscard]] TextMap metadata() const;
  [[nodiscard]] Origin origin() const;
  /// All of the fields above, as a starting point for a changed event.
  [[nodiscard]] Envelope envelope() const;

  /// Empty when the payload is JSON or one of the built-in ones.
  [[nodiscard]] std::string_view content_type() const;
  /// The payload of an event that has a content type. Empty otherwise.
  [[nodiscard]] std::string_view payload_bytes() const;
  /// The payload as it appears in the JSON envelope. If the event has a content type, that is a
  /// base64 string.
  [[nodiscard]] std::string payload_json() const;

  /// Decodes the payload, from its binary or its JSON form. Throws Error when it is not a `T`.
  template <TypedPayload T>
  [[nodiscard]] T as() const {
    T value{};
    decode(value);
    return value;
  }

  /// Like `as`, but decodes into an existing object and reuses its memory.
  template <CatalogPayload T>
  void decode(T& value) const {
    decode_catalog(T::catalog_index, &value);
  }
  void decode(google::protobuf::Message& value) const;
  template <JsonPayload T>
  void decode(T& value) const {
    decode_json(detail::read_with_codec<T>, &value);
  }

  /// An ID that is the same for all copies of an event, however they arrived. It is id(), except
  /// that for a CloudEvent it is a UUID derived from the source and the ID.
  [[nodiscard]] std::string unique_id() const;

  /// A key that is the same for events that state the same fact, even if their IDs differ. It
  /// consists of the tenant, the channel and the payload's key fields. If the catalog declares no
  /// key fields, unique_id() takes their place.
  [[nodiscard]] std::string natural_key() const;

  /// The JSON envelope, on one line.
  [[nodiscard]] std::string to_json() const;
  /// The encoded `busway.v1.Event`.
  [[nodiscard]] std::string_view protobuf() const { return wire_; }

  /// Compares everything but the origin.
  bool operator==(const Event& other) const;

 private:
  friend class EventAccess;

  // With `= default`, the compiler would zero the whole object first, which is slow.
  Event() {}  // NOLINT(modernize-use-equals-default)
  void decode_catalog(std::size_t index, void* value) const;
  void decode_json(void (*read)(std::string_view json, void* value), void* value) const;

  // An event is stored as its Protocol Buffers form, and the views point into that. Inside the bus,
  // `owned_` is null and the bytes are in memory that the bus reuses.
  std::unique_ptr<char[]> owned_;  // NOLINT(*-avoid-c-arrays)
  std::string_view wire_;
  std::string_view id_;
  std::string_view type_;
  std::string_view tenant_;
  std::string_view source_;
  std::string_view payload_;
  Time time_;
  std::uint8_t payload_field_ = 0;
  bool has_rare_fields_ = false;
  std::uint32_t rare_fields_offset_ = 0;
};

}  // namespace busway
