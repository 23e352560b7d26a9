#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

// The grammar that CloudEvents' reader and writer share, and the names that Busway adds to it.
namespace busway::cloudevents {

/// One JSON object with whatever no attribute could hold exactly.
inline constexpr std::string_view extra_attribute = "buswayextra";

// Metadata keys that remember what a CloudEvent had and an envelope has no field for.
inline constexpr std::string_view schema_note = "ce:dataschema";
/// The `datacontenttype`, where that is not what the payload implies. Empty for none.
inline constexpr std::string_view content_type_note = "ce:datacontenttype";
/// `null`, `text` or `base64`, where that is not the form that the payload implies.
inline constexpr std::string_view data_note = "ce:data";
/// `name:i`, `name:b` and `name:s` for integer, boolean and unusually named extensions, sorted.
inline constexpr std::string_view extensions_note = "ce:extensions";

inline constexpr std::string_view a3s_metadata_prefix = "a3smeta_";
inline constexpr std::string_view json_type = "application/json";
inline constexpr std::string_view bytes_type = "application/octet-stream";

enum class Kind : char { text = 's', integer = 'i', boolean = 'b' };

bool is_attribute_name(std::string_view name);
/// Legal, but refused by some readers: over 20 characters, or an attribute of an older version.
/// Such a name is written only where it came as an extension.
bool is_unusual(std::string_view name);
/// Whether the specification or this mapping gives the name a meaning.
bool is_reserved(std::string_view name);

/// Whether the text may be a CloudEvents String: no control characters and no noncharacters.
bool is_string(std::string_view text);
/// How many bytes at the start are one character that a String may not have, or 0.
std::size_t forbidden_prefix(std::string_view text);

std::optional<std::int32_t> as_integer(std::string_view text);

bool is_uri_reference(std::string_view text);
bool is_absolute_uri(std::string_view text);

bool is_media_type(std::string_view text);
bool is_json_type(std::string_view media_type);
/// Whether such data is usually written as a string.
bool is_text(std::string_view media_type, std::string_view bytes);

}  // namespace busway::cloudevents
