#include "bus/catalog/rules.h"

#include <fmt/format.h>

#include "base/fail.h"

namespace busway {
namespace {

bool is_lower_hex(char c) { return is_digit(c) || (c >= 'a' && c <= 'f'); }

// is_uuid and is_sha256 examine every character, because a loop that can stop early is mispredicted
// on random digits.
bool is_uuid(std::string_view text) {
  constexpr std::string_view layout = "00000000-0000-0000-0000-000000000000";
  if (text.size() != layout.size()) return false;
  unsigned wrong = 0;
  for (std::size_t i = 0; i < layout.size(); ++i) {
    const bool fits = layout[i] == '-' ? text[i] == '-' : is_lower_hex(lower_case(text[i]));
    wrong += fits ? 0 : 1;
  }
  return wrong == 0;
}

bool is_sha256(std::string_view text) {
  return text.size() == 64 && std::ranges::count_if(text, is_lower_hex) == 64;
}

bool is_code(std::string_view text) {
  return is_lower_or_digit(text.front()) && std::ranges::all_of(text, [](char c) {
           return is_lower_or_digit(c) || c == '.' || c == '_' || c == '-';
         });
}

// Returns the rule that the text breaks, or an empty view if it has the format.
std::string_view format_violation(TextFormat format, std::string_view text) {
  switch (format) {
    case TextFormat::uuid: return is_uuid(text) ? "" : "must be a UUID";
    case TextFormat::sha256: return is_sha256(text) ? "" : "must be 64 lower-case hex digits";
    case TextFormat::base64: return base64_decode(text) ? "" : "must be base64";
    case TextFormat::code: return is_code(text) ? "" : "must match [a-z0-9][a-z0-9._-]*";
    case TextFormat::any_text: break;
  }
  return "";
}

}  // namespace

void refuse_field(const FieldPath& path, std::string_view field, std::string_view rule) {
  refuse("{}: Payload.{}{}{} {}", path.channel, path.parent, path.parent.empty() ? "" : ".",
         printable(field), rule);
}

bool is_among(std::string_view text, std::string_view words) {
  while (!words.empty()) {
    if (take_until(words, ' ') == text) return true;
  }
  return false;
}

void refuse_unlisted(const FieldPath& path, std::string_view field, std::string_view allowed) {
  const auto values = split(allowed, ' ');
  refuse_field(
      path, field,
      fmt::format("must be {}{}", values.size() > 1 ? "one of " : "", fmt::join(values, ", ")));
}

void check_text_rules(const FieldPath& path, const FieldSpec& spec, std::string_view text) {
  if (spec.max_bytes != 0 && text.size() > spec.max_bytes) {
    refuse_field(path, spec.name, fmt::format("must be at most {} bytes", spec.max_bytes));
  }
  if (!spec.one_of.empty() && !is_among(text, spec.one_of)) {
    refuse_unlisted(path, spec.name, spec.one_of);
  }
  if (const auto rule = format_violation(spec.format, text); !rule.empty()) {
    refuse_field(path, spec.name, rule);
  }
}

void check_bounds(const FieldPath& path, const FieldSpec& spec, std::int64_t value) {
  const std::int64_t min = spec.min.value_or(value);
  const std::int64_t max = spec.max.value_or(value);
  if (value >= min && value <= max) return;
  if (spec.kind == FieldKind::boolean) {
    refuse_field(path, spec.name, fmt::format("must be {}", min != 0));
  }
  if (spec.min == spec.max) refuse_field(path, spec.name, fmt::format("must be {}", min));
  refuse_field(path, spec.name,
               value < min ? fmt::format("must be at least {}", min)
                           : fmt::format("must be at most {}", max));
}

}  // namespace busway
