#pragma once

#include <optional>
#include <string_view>

#include "eventing/http/message.h"

namespace busway::eventing {

/// The console's file at that path of a URL, if there is one.
std::optional<http::Response> console_file(std::string_view path);

}  // namespace busway::eventing
