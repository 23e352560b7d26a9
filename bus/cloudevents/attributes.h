#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>

#include <busway/cloudevents.h>

#include "bus/cloudevents/syntax.h"
#include "bus/encoding/json_envelope.h"

// How the attributes of a CloudEvent map to the fields of an envelope.
namespace busway::cloudevents {

struct Attribute {
  std::string_view name;
  /// For an integer or a boolean, this is its JSON text.
  std::string_view value;
  AttributeKind kind = AttributeKind::text;
};

/// How a CloudEvent carries its data. `body` is that of a message in binary mode.
enum class DataForm : std::uint8_t { absent, json, text, base64, body };

struct Data {
  DataForm form = DataForm::absent;
  /// JSON text, a string's content, decoded bytes, or a binary mode's body.
  std::string_view bytes{};
};

/// Makes the event from what a reader found, in any mode. The result is borrowed.
Event attributes_to_event(std::span<const Attribute> attributes, Data data,
                          const ReadOptions& options);

struct TextAttribute {
  std::string_view in_envelope;
  std::string_view in_cloudevent;
};

/// The envelope's fields that are plain String attributes.
inline constexpr auto text_attributes =
    std::to_array<std::pair<std::string_view Envelope::*, TextAttribute>>(
        {{&Envelope::id, {"ID", "id"}},
         {&Envelope::type, {"Type", "type"}},
         {&Envelope::subject, {"Subject", "subject"}},
         {&Envelope::tenant, {"Tenant", "tenant"}},
         {&Envelope::category, {"Category", "a3scategory"}},
         {&Envelope::summary, {"Summary", "a3ssummary"}}});

/// Each returns the text unchanged if it is legal in that kind of attribute, and otherwise a legal
/// substitute.
std::string string_for(std::string_view text);
std::string source_for(std::string_view text);

using AttributeKinds = std::map<std::string_view, AttributeKind>;
/// Returns the value to store under extensions_hint.
std::string join_kinds(const AttributeKinds& kinds);

}  // namespace busway::cloudevents
