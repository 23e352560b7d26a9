#pragma once

#include <boost/json/value.hpp>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <busway/time.h>

namespace busway::cli {

/// Writes all of it to standard output, past any buffer. Throws std::system_error.
void write_out(std::string_view text);

void print_json(const boost::json::value& value);

/// The first row is the heading. Cells are made safe for a terminal.
void print_table(const std::vector<std::vector<std::string>>& rows);

/// "1 event", "2 events".
std::string counted(std::uint64_t count, std::string_view noun);
std::string human_bytes(std::uint64_t bytes);
/// "-" for an unset time.
std::string human_age(Time since);

/// "3 dead letters redriven", or {"redriven":3}.
void print_letter_count(std::uint64_t count, std::string_view verb, bool as_json);

/// Asks on standard error, and throws unless standard input says yes.
void confirm(const std::string& question);

}  // namespace busway::cli
