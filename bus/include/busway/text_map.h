#pragma once

#include <functional>
#include <map>
#include <string>

namespace busway {

/// A sorted map of strings. You can search it with a std::string_view.
using TextMap = std::map<std::string, std::string, std::less<>>;

}  // namespace busway
