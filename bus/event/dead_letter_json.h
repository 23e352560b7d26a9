#pragma once

#include <string>

#include <busway/dead_letter.h>

namespace busway {

/// One JSON object. The event is its envelope; an unreadable message is base64.
std::string dead_letter_json(const DeadLetter& letter, bool with_content = true);

}  // namespace busway
