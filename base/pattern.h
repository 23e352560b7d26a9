#pragma once

#include <span>
#include <string>
#include <string_view>

namespace busway {

/// Throws unless the text is a channel, or a pattern in which `*` is one whole token and a final
/// `>` is one or more.
void check_pattern(std::string_view pattern);

inline bool has_wildcard(std::string_view pattern) {
  return pattern.find_first_of("*>") != std::string_view::npos;
}

/// Whether the name matches the pattern, which must be valid.
bool matches(std::string_view pattern, std::string_view name);
bool matches_any(std::span<const std::string> patterns, std::string_view name);

/// Whether every name that matches `narrow` also matches `wide`.
bool covers(std::string_view wide, std::string_view narrow);

/// Whether some name matches both patterns.
bool overlap(std::string_view a, std::string_view b);

/// Returns a pattern that covers both patterns and little else.
std::string generalize(std::string_view a, std::string_view b);

}  // namespace busway
