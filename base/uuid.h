#pragma once

#include <string>
#include <string_view>

#include <busway/time.h>

namespace busway {

/// Returns a new UUIDv7. The view is valid until this thread's next call.
std::string_view next_uuid(Time now);

/// Returns a UUIDv8 that is always the same for the same parts.
std::string derived_uuid(std::initializer_list<std::string_view> parts);

/// Returns 16 random hex digits, for names that must be unique among the clients of a server.
std::string random_token();

}  // namespace busway
