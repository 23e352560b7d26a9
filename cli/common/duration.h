#pragma once

#include <chrono>
#include <string>
#include <string_view>

namespace busway::cli {

/// Reads a duration such as 500ms, 30s, 2m, 8h or 7d. Throws UsageError, which names the flag.
std::chrono::milliseconds parse_duration(std::string_view flag, std::string_view text);

/// Writes a duration in the same form, in the largest unit that gives a whole number.
std::string format_duration(std::chrono::milliseconds duration);

}  // namespace busway::cli
