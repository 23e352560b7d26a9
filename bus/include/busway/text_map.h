#pragma once

#include <functional>
#include <map>
#include <string>

namespace busway {

/// Strings by name, sorted. It can be searched with a std::string_view.
using TextMap = std::map<std::string, std::string, std::less<>>;

}  // namespace busway
