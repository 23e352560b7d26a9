#pragma once

#include <boost/json/array.hpp>

#include <vector>

#include <busway/admin.h>

namespace busway::cli {

boost::json::array names_as_json(const std::vector<NameStatus>& names);
/// A table, and a warning for each name that is far behind.
void print_names(const std::vector<NameStatus>& names);

}  // namespace busway::cli
