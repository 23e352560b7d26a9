#pragma once

#include <vector>

#include <busway/admin.h>

namespace busway::cli {

/// A table, and a warning for each name that is far behind.
void print_groups(const std::vector<NameStatus>& names);

}  // namespace busway::cli
