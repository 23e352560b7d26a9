#pragma once

#include <optional>
#include <string>
#include <string_view>

#include <busway/time.h>

namespace busway {

/// How error messages describe a valid time.
inline constexpr std::string_view time_rule =
    "an RFC 3339 time to the nanosecond at most, such as 2026-06-01T12:00:00Z";

std::optional<Time> try_parse_time(std::string_view text);
void append_time(std::string& out, Time time);

}  // namespace busway
