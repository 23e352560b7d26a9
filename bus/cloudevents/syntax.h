#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

// The syntax of CloudEvents attributes, and the names that Busway adds to them.
namespace busway::cloudevents {

/// The extension that holds, as one JSON object, every value that no other attribute can hold
/// exactly.
inline constexpr std::string_view extra_attribute = "buswayextra";

// *Hints* are metadata entries that record what a CloudEvent had and an envelope has no field for,
// so that the writer can restore it. These are their keys.
inline constexpr std::string_view schema_hint = "ce:dataschema";
/// The `datacontenttype`, where that is not what the payload implies. Empty for none.
inline constexpr std::string_view content_type_hint = "ce:datacontenttype";
/// `null`, `text` or `base64`, where that is not the form that the payload implies.
inline constexpr std::string_view data_hint = "ce:data";
/// `name:i`, `name:b` and `name:s` for integer, boolean and unusually named extensions, sorted.
inline constexpr std::string_view extensions_hint = "ce:extensions";

inline constexpr std::string_view a3s_metadata_prefix = "a3smeta_";
inline constexpr std::string_view json_type = "application/json";
inline constexpr std::string_view bytes_type = "application/octet-stream";

enum class AttributeKind : char { text = 's', integer = 'i', boolean = 'b' };

bool is_attribute_name(std::string_view name);
/// Whether a name is legal but refused by some readers, because it has over 20 characters or was an
/// attribute in an older version. Busway writes such a name only if it arrived as an extension.
bool is_unportable(std::string_view name);
/// Whether the specification or this mapping gives the name a meaning.
bool is_reserved(std::string_view name);

/// Whether the text may be a CloudEvents String: no control characters and no noncharacters.
bool is_string(std::string_view text);
/// If the text starts with a character that a String may not contain, returns its size in bytes.
/// Otherwise returns 0.
std::size_t forbidden_prefix(std::string_view text);

std::optional<std::int32_t> as_integer(std::string_view text);

bool is_uri_reference(std::string_view text);
bool is_absolute_uri(std::string_view text);

bool is_media_type(std::string_view text);
bool is_json_type(std::string_view media_type);
/// Whether data of this type is usually written as a string rather than in base64.
bool is_text(std::string_view media_type, std::string_view bytes);

}  // namespace busway::cloudevents
