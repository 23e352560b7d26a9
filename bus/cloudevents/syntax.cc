#include "bus/cloudevents/syntax.h"

#include <array>

#include "base/text.h"

namespace busway::cloudevents {
namespace {

bool is_letter_or_digit(char c) { return is_lower_or_digit(lower_case(c)); }

bool consists_of(std::string_view text, std::string_view punctuation) {
  return std::ranges::all_of(
      text, [&](char c) { return is_letter_or_digit(c) || punctuation.contains(c); });
}

bool is_uri_text(std::string_view text, std::string_view also) {
  const auto is_hex = [](char c) {
    return is_digit(c) || (lower_case(c) >= 'a' && lower_case(c) <= 'f');
  };
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '%') {
      if (i + 2 >= text.size() || !is_hex(text[i + 1]) || !is_hex(text[i + 2])) return false;
    } else if (!consists_of(text.substr(i, 1), "-._~!$&'()*+,;=") && !also.contains(text[i])) {
      return false;
    }
  }
  return true;
}

bool is_authority(std::string_view text) {
  if (text.contains('@') && !is_uri_text(take_until(text, '@'), ":")) return false;
  if (text.starts_with('[')) {
    const std::size_t end = text.find(']');
    if (end == std::string_view::npos ||
        text.find_first_not_of("0123456789abcdefABCDEF:.", 1) != end) {
      return false;
    }
    text.remove_prefix(end + 1);
  }
  return is_uri_text(take_until(text, ':'), "") && std::ranges::all_of(text, is_digit);
}

// Returns the length of the URI's scheme with its colon, or 0 if it has none.
std::size_t scheme_size(std::string_view text) {
  const std::size_t end = text.find_first_of(":/?#");
  return end != std::string_view::npos && text[end] == ':' ? end + 1 : 0;
}

// Returns the media type in lower case and without its parameters.
std::string bare_media_type(std::string_view media_type) {
  return lower_case(trim(take_until(media_type, ';')));
}

}  // namespace

bool is_attribute_name(std::string_view name) {
  return !name.empty() && std::ranges::all_of(name, is_lower_or_digit);
}

bool is_unportable(std::string_view name) {
  return name.size() > 20 || name == "schemaurl" || name == "datacontentencoding";
}

bool is_reserved(std::string_view name) {
  constexpr auto reserved = std::to_array<std::string_view>(
      {"id", "source", "specversion", "type", "datacontenttype", "dataschema", "subject", "time",
       "data", "tenant", "a3scategory", "a3sversion", "a3ssummary", "a3stimestamp", "a3seventtype",
       extra_attribute});
  return std::ranges::count(reserved, name) > 0;
}

std::size_t forbidden_prefix(std::string_view text) {
  const auto byte = [&](std::size_t i) {
    return i < text.size() ? load<std::uint8_t>(&text[i]) : 0U;
  };
  if (byte(0) < 0x20 || byte(0) == 0x7F) return 1;
  if (byte(0) == 0xC2 && byte(1) < 0xA0) return 2;
  // The noncharacters are U+FDD0 to U+FDEF, and the last two code points of each plane.
  if (byte(0) == 0xEF && byte(1) == 0xB7 && byte(2) >= 0x90 && byte(2) <= 0xAF) return 3;
  if (byte(0) == 0xEF && byte(1) == 0xBF && byte(2) >= 0xBE) return 3;
  if (byte(0) >= 0xF0 && (byte(1) & 0xFU) == 0xF && byte(2) == 0xBF && byte(3) >= 0xBE) return 4;
  return 0;
}

bool is_string(std::string_view text) {
  if (is_printable_ascii(text)) return true;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (forbidden_prefix(text.substr(i)) > 0) return false;
  }
  return is_utf8(text);
}

std::optional<std::int32_t> as_integer(std::string_view text) {
  const auto value = parse_number<std::int32_t>(text);
  return value && std::to_string(*value) == text ? value : std::nullopt;
}

bool is_uri_reference(std::string_view text) {
  if (const std::size_t size = scheme_size(text); size > 0) {
    if (!is_letter_or_digit(text[0]) || is_digit(text[0]) ||
        !consists_of(text.substr(0, size - 1), "+-.")) {
      return false;
    }
    text.remove_prefix(size);
  }
  if (text.starts_with("//")) {
    const std::size_t end = std::min(text.find_first_of("/?#", 2), text.size());
    if (!is_authority(text.substr(2, end - 2))) return false;
    text.remove_prefix(end);
  }
  return is_uri_text(take_until(text, '#'), ":@/?") && is_uri_text(text, ":@/?");
}

bool is_absolute_uri(std::string_view text) {
  return scheme_size(text) > 0 && is_uri_reference(text);
}

bool is_media_type(std::string_view text) {
  if (!is_printable_ascii(text) || trim(text) != text) return false;
  std::string_view subtype = trim(take_until(text, ';'));
  const std::string_view type = take_until(subtype, '/');
  constexpr std::string_view in_tokens = "!#$%&'*+-.^_`|~";
  return !type.empty() && !subtype.empty() && consists_of(type, in_tokens) &&
         consists_of(subtype, in_tokens);
}

bool is_json_type(std::string_view media_type) {
  const std::string type = bare_media_type(media_type);
  return type.ends_with("/json") || type.ends_with("+json");
}

bool is_text(std::string_view media_type, std::string_view bytes) {
  const std::string type = bare_media_type(media_type);
  return !is_json_type(type) && is_utf8(bytes) &&
         (type.starts_with("text/") || type.ends_with("/xml") || type.ends_with("+xml"));
}

}  // namespace busway::cloudevents
