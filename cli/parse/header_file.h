#pragma once

#include <string>
#include <utility>
#include <vector>

namespace busway::cli {

/// Reads the names and values from a file of lines such as "Authorization: Bearer ...".
std::vector<std::pair<std::string, std::string>> read_header_file(const std::string& file);

}  // namespace busway::cli
