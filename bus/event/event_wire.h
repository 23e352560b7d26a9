#pragma once

#include <cstdint>
#include <string_view>

#include <busway/event.h>

namespace busway {

class WireReader;

/// The field numbers of busway.v1.Event.
enum EventField : std::uint8_t {
  id_field = 1,
  type_field = 2,
  tenant_field = 3,
  source_field = 4,
  time_field = 5,
  json_field = 6,
  data_field = 7,
  /// The typed payloads follow in the order of their catalog_index.
  first_typed_field = 8,
  last_typed_field = 11,
  unknown_json_field = 16,
  content_type_field = 17,
  subject_field = 18,
  category_field = 19,
  summary_field = 20,
  version_field = 21,
  metadata_field = 22,
  logged_field = 23,
  origin_field = 24,
};

inline constexpr std::size_t max_id_bytes = 200;
/// The size of an encoded origin_field, which follows the fields that count toward the size limit.
inline constexpr std::size_t origin_field_bytes = 3;

enum class Destination : std::uint8_t {
  bus,  ///< The durable channels are refused.
  anywhere,
  log,  ///< The JSON of a typed payload is checked, and then kept as it is spelled.
};

/// The library's own access to events. It alone makes *borrowed* events, which point into memory
/// that they do not own. Copying a borrowed event gives an owning one.
class EventWire {
 public:
  /// Checks and encodes. The result borrows memory that this thread's next call reuses.
  static Event encode(const Envelope& envelope, const Payload& payload, Destination destination);

  /// Borrows `wire`. Checks its structure and none of the rules. Throws Error.
  static Event view(std::string_view wire) {
    Event event;
    point_at(wire, event);
    return event;
  }
  /// The same, into an event that is borrowed or blank.
  static void point_at(std::string_view wire, Event& event);
  /// The same, and faster when its ID, type, tenant and source are as long as those of `model`.
  static void point_like(const Event& model, std::string_view wire, Event& event);
  static Event blank() { return {}; }

  static Event own(const Event& borrowed) { return borrowed; }

  /// Borrows what `event` points at.
  static Event borrow(const Event& event);

  static EventField payload_field(const Event& event) {
    return static_cast<EventField>(event.payload_field_);
  }
  static bool is_typed(const Event& event) { return event.payload_field_ >= first_typed_field; }
  /// JSON text, bytes or a typed message, as payload_field() says.
  static std::string_view payload(const Event& event) { return event.payload_; }

  /// Whether any field from unknown_json_field on is present.
  static bool has_rare_fields(const Event& event) { return event.has_rare_fields_; }
  static std::string_view rare_text(const Event& event, EventField field);
  /// 0 when unset.
  static std::uint32_t stated_version(const Event& event);

  /// Whether the service put the event on the bus, from its log.
  static bool is_logged(const Event& event);
  static Event marked_as_logged(const Event& event);

 private:
  class Encoder;

  static void read_other_fields(WireReader reader, Event& event);
};

/// An event with this envelope and the payload of `event`.
Event with_envelope(const Event& event, const Envelope& envelope,
                    Destination destination = Destination::anywhere);

/// The start of a content type that goes on with a Protocol Buffers message's full name.
inline constexpr std::string_view protobuf_content_type = "application/protobuf; type=";

}  // namespace busway
