#pragma once

#include <string>
#include <string_view>

#include <busway/time.h>

namespace busway {

/// A new UUIDv7. The view lasts until this thread's next call.
std::string_view next_uuid(Time now);

/// A UUIDv8 that depends on the parts alone.
std::string derived_uuid(std::initializer_list<std::string_view> parts);

/// 16 random hex digits, to tell apart things that share a server.
std::string random_token();

}  // namespace busway
