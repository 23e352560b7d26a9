#pragma once

#include <string>
#include <vector>

#include "bench/harness.h"

namespace busway::bench {

using Rows = std::vector<Row>;

/// Such as "2.28 M".
std::string short_figure(double value);

/// Markdown, with the geometric mean of the rows against Go when all of those are there.
std::string as_table(const Rows& rows);
/// For scripts: each row's name, unit, two figures and ratio.
std::string as_json(const Rows& rows);
/// An SVG picture with a pair of bars for each row.
std::string as_chart(const Rows& rows);

/// Empty when there is no such file.
Rows load_rows(const std::string& file);
/// Adds the rows to those in the file, replacing any with the same names.
void save_rows(const std::string& file, const Rows& rows);

/// Fills in a Markdown page. What lies between `<!-- table PATTERN -->` and `<!-- end -->` becomes
/// the table of the rows whose whole names match that regular expression. `<!-- chart FILE PATTERN
/// -->` draws those rows into a file beside the page.
void update_page(const std::string& page, const Rows& rows);

}  // namespace busway::bench
