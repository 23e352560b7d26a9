#pragma once

#include <string_view>

#include <busway/time.h>

namespace busway {

/// Reads the Time of a JSON envelope: RFC 3339, or a time with its offset as SQL databases, Python
/// and date(1) print it. Throws Error, naming the cause, unless the text means exactly one instant.
Time parse_envelope_time(std::string_view text);

}  // namespace busway
