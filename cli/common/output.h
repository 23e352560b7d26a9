#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <busway/time.h>

#include "client/resources.h"

namespace busway::cli {

/// The flags that choose how a command prints and asks.
struct OutputOptions {
  bool json = false;
  /// Skips the question before anything is discarded.
  bool yes = false;
};

/// Writes all of the text to standard output, unbuffered. Throws std::system_error.
void write_out(std::string_view text);

/// Writes "busway: MESSAGE" to standard error, and ignores a failure to do so.
void print_error(std::string_view message);

void print_json(const boost::json::value& value);

using Row = std::vector<std::string>;

/// The first row is the heading. Cells are made safe for a terminal, and an empty one shows as "-".
void print_table(const std::vector<Row>& rows);

/// Prints a resource as JSON, or with one field on each line.
void print_resource(const client::Resource& resource, const OutputOptions& output);
void print_fields(const boost::json::object& fields);

template <class Resource>
std::string json_array_of(const std::vector<Resource>& resources) {
  std::string text = "[";
  for (const Resource& resource : resources)
    text.append(text.size() > 1 ? "," : "") += resource.json;
  return text + ']';
}

template <class Resource>
void print_json_array(const std::vector<Resource>& resources) {
  write_out(json_array_of(resources) + '\n');
}

/// Prints resources as a JSON array, or as a table with one row for each.
template <class Resource, class Function>
void print_resources(const std::vector<Resource>& resources, const OutputOptions& output,
                     const Row& heading, Function row_of) {
  if (output.json) {
    print_json_array(resources);
    return;
  }
  std::vector<Row> rows{heading};
  for (const Resource& resource : resources) rows.push_back(row_of(resource));
  print_table(rows);
}

/// Each of these formats a cell of a table.
std::string cell(bool value);
std::string cell(Time time);
std::string cell(const std::vector<std::string>& words);

/// Returns "1 event" or "2 events", for example.
std::string counted(std::uint64_t count, std::string_view noun);
std::string human_bytes(std::uint64_t bytes);
/// Returns "-" for an unset time.
std::string human_age(Time since);

/// Asks on standard error, and throws unless standard input says yes.
void confirm(const std::string& question);

}  // namespace busway::cli
