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

/// The most that an event may measure in its Protocol Buffers form.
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

/// What is said about an event besides its payload. The views need only outlive the call.
struct Envelope {
  /// Up to 200 bytes. A new UUIDv7 when empty.
  std::string_view id{};
  /// The channel: up to 200 bytes, tokens separated by dots. When empty, a built-in payload's own.
  std::string_view type{};
  /// Up to 64 bytes. "default" when empty.
  std::string_view tenant{};
  /// The component that emits the event.
  std::string_view source{};
  /// When the fact happened. Now when unset.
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

/// An immutable, valid event. Any number of threads may read one.
///
/// The views that it returns live as long as it does. The event that a handler is given lives until
/// the handler returns; copy it to keep it.
class Event {
 public:
  /// Checks every rule, and fills in what the envelope leaves empty. Throws Error.
  explicit Event(const Envelope& envelope, const Payload& payload = {});

  /// Reads one JSON envelope, by the same rules. Throws Error.
  static Event from_json(std::string_view text);
  /// Reads a `busway.v1.Event`, by the same rules. Throws Error.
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
  /// All of the above, to make a changed event from.
  [[nodiscard]] Envelope envelope() const;

  /// Empty when the payload is JSON or one of the built-in ones.
  [[nodiscard]] std::string_view content_type() const;
  /// The payload of an event that has a content type. Empty otherwise.
  [[nodiscard]] std::string_view payload_bytes() const;
  /// The payload as the JSON envelope shows it: a base64 string where there is a content type.
  [[nodiscard]] std::string payload_json() const;

  /// Decodes the payload, from its binary or its JSON form. Throws Error when it is not a `T`.
  template <class T>
    requires CatalogPayload<T> || ProtobufPayload<T>
  [[nodiscard]] T as() const {
    T value;
    decode(value);
    return value;
  }

  /// As `as`, into an object whose memory is reused.
  template <CatalogPayload T>
  void decode(T& value) const {
    decode_catalog(T::catalog_index, &value);
  }
  void decode(google::protobuf::Message& value) const;

  /// Equal for all copies of an event, by whichever route they came. It is the ID, or for a
  /// CloudEvent a UUID derived from its source and ID.
  [[nodiscard]] std::string unique_id() const;

  /// Equal for events that state the same fact, whatever their IDs. It includes the tenant, and
  /// falls back on unique_id() where the catalog declares no key.
  [[nodiscard]] std::string natural_key() const;

  /// The JSON envelope, on one line.
  [[nodiscard]] std::string to_json() const;
  /// The encoded `busway.v1.Event`.
  [[nodiscard]] std::string_view protobuf() const { return wire_; }

  /// Compares everything but the origin.
  bool operator==(const Event& other) const;

 private:
  friend class EventWire;

  // Not defaulted: the compiler would clear the whole object first, which is slow.
  Event() {}  // NOLINT(modernize-use-equals-default)
  void decode_catalog(std::size_t index, void* value) const;

  // An event is its Protocol Buffers form. Within the bus it only points at that, in reused memory.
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
};

}  // namespace busway
