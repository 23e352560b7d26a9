#pragma once

#include <busway/service.h>

namespace busway::service {

/// With a data folder, a missing admin or master key is read from there, or made and saved.
/// Throws Error.
void complete_own_keys(ServiceOptions& options);

/// The keys in a comma-separated list.
std::vector<std::string> split_keys(std::string_view list);
/// The keys in a file, separated by commas or line ends. Throws Error.
std::vector<std::string> read_keys(const std::string& file);

}  // namespace busway::service
