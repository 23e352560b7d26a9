#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include <busway/cloudevents.h>

#include "bus/cloudevents/syntax.h"

namespace busway::cloudevents {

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

/// The text itself where it is legal as that kind of attribute, and otherwise a legal stand-in.
std::string string_for(std::string_view text);
std::string source_for(std::string_view text);

using Kinds = std::map<std::string_view, Kind>;
/// The text of an extensions_note.
std::string join_kinds(const Kinds& kinds);

/// A `seq` is written as the extension `sequence`. The event's own `sequence` and `sequencetype`
/// then go into the extra attribute.
void append_structured(std::string& out, const Event& event, Dialect dialect,
                       std::optional<std::uint64_t> seq = {});
HttpMessage write_binary(const Event& event);

}  // namespace busway::cloudevents
