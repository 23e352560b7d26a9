#pragma once

#include <vector>

#include <busway/admin.h>

namespace busway::cli {

/// Prints a table of consumer groups, and warns of each one that is far behind.
void print_groups(const std::vector<NameStatus>& groups);

}  // namespace busway::cli
