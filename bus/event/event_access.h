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
  /// The fields of the typed payloads, in the order of their catalog_index.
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

/// The encoded size of origin_field. It is written last, and does not count toward the size limit.
inline constexpr std::size_t origin_field_bytes = 3;

/// Gives the library access to an event's encoded form, and makes *borrowed* events, which point
/// into memory that they do not own. Copying a borrowed event gives one that owns its bytes.
class EventAccess {
 public:
  /// Fills in an event as it writes the encoded form. See bus/encoding/encode.cc.
  class Encoder;

  /// Returns an event that borrows `wire`. Throws Error if the bytes are malformed, but checks none
  /// of the rules.
  static Event view(std::string_view wire) {
    Event event;
    point_at(wire, event);
    return event;
  }
  /// Like `view`, but overwrites `event`, which must be borrowed or blank.
  static void point_at(std::string_view wire, Event& event);
  /// Like `point_at`, but faster when the ID, type, tenant and source have the same lengths as
  /// those of `model`. Events of one batch usually do.
  static void point_like(const Event& model, std::string_view wire, Event& event);
  /// An event with no content, for `point_at` to overwrite.
  static Event blank() { return {}; }

  /// Returns a second event that points at the same bytes.
  static Event borrow(const Event& event);

  static EventField payload_field(const Event& event) {
    return static_cast<EventField>(event.payload_field_);
  }
  static bool is_typed(const Event& event) { return event.payload_field_ >= first_typed_field; }
  /// JSON text, bytes or a typed message, as payload_field() says.
  static std::string_view payload(const Event& event) { return event.payload_; }

  /// Whether any field from unknown_json_field on is present.
  static bool has_rare_fields(const Event& event) { return event.has_rare_fields_; }
  /// The end of the encoded form, from a point before the first of those fields.
  static std::string_view rare_fields(const Event& event) {
    return event.wire_.substr(event.rare_fields_offset_);
  }
  static std::string_view rare_text(const Event& event, EventField field);
  /// It allocates nothing.
  static bool has_metadata(const Event& event, std::string_view name);
  /// The schema version, or 0 if the publisher gave none.
  static std::uint32_t stated_version(const Event& event);

  /// Whether the service put the event on the bus, from its log.
  static bool is_logged(const Event& event);

 private:
  static void read_other_fields(WireReader reader, Event& event);
};

/// The content type of a user's Protocol Buffers payload is this and the message's full name.
inline constexpr std::string_view protobuf_content_type = "application/protobuf; type=";

}  // namespace busway
