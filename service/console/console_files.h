#pragma once

#include <optional>
#include <string_view>

#include "http/message.h"

namespace busway::service {

/// The console's file at that path of a URL, if there is one.
std::optional<http::Response> console_file(std::string_view path);

}  // namespace busway::service
