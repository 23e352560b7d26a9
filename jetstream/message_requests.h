#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "jetstream/api.h"

// The requests for one stored message, and their answers. Api and BatchApi both use these.

namespace busway::jetstream {

std::string get_subject(const Connection& connection, const std::string& stream);
std::string direct_get_subject(const Connection& connection, const std::string& stream);
std::string delete_subject(const Connection& connection, const std::string& stream);
std::string delete_request_body(std::uint64_t sequence);

/// Reads the answer to a publish. Throws a temporary ApiError while the outcome is undecided.
std::uint64_t read_stored_sequence(const Message& answer);

// These return nothing, or false, when there is no such message. They throw ApiError.
std::optional<StoredMessage> read_stored_message(const Message& answer);
std::optional<StoredMessage> read_direct_get(const Message& answer);
bool read_deletion(const Message& answer);

}  // namespace busway::jetstream
