#include "cli/common/output.h"

#include <boost/json.hpp>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <array>
#include <iostream>
#include <system_error>

#include "base/text.h"

namespace busway::cli {
namespace {

std::string shown(const std::string& text, std::size_t max_bytes = 200) {
  return text.empty() ? "-" : printable(text, max_bytes);
}

std::string text_of(const boost::json::value& value) {  // NOLINT(misc-no-recursion)
  if (value.is_null()) return {};
  if (value.is_string()) return std::string(value.get_string());
  if (!value.is_array()) return boost::json::serialize(value);
  std::vector<std::string> words;
  for (const boost::json::value& item : value.get_array()) words.push_back(text_of(item));
  return cell(words);
}

}  // namespace

void write_out(std::string_view text) {
  while (!text.empty()) {
    const ssize_t written = write(STDOUT_FILENO, text.data(), text.size());
    if (written < 0) throw std::system_error(errno, std::generic_category(), "cannot write");
    text.remove_prefix(static_cast<std::size_t>(written));
  }
}

void print_error(std::string_view message) {
  // Standard error may be a closed pipe, on which fmt::print would throw.
  std::ignore = std::fputs(fmt::format("busway: {}\n", printable(message, 2000)).c_str(), stderr);
}

void print_json(const boost::json::value& value) {
  write_out(boost::json::serialize(value) + '\n');
}

void print_table(const std::vector<Row>& rows) {
  std::vector<std::size_t> widths(rows.front().size());
  for (const auto& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i) {
      widths[i] = std::max(widths[i], shown(row[i]).size());
    }
  }
  std::string text;
  for (const auto& row : rows) {
    for (std::size_t i = 0; i + 1 < row.size(); ++i) {
      text += fmt::format("{:{}}  ", shown(row[i]), widths[i]);
    }
    text += shown(row.back(), 400) + '\n';
  }
  write_out(text);
}

void print_resource(const client::Resource& resource, const OutputOptions& output) {
  if (output.json) {
    write_out(resource.json + '\n');
  } else {
    print_fields(boost::json::parse(resource.json).as_object());
  }
}

void print_fields(const boost::json::object& fields) {
  std::vector<Row> rows;
  for (const auto& [name, value] : fields) rows.push_back({name, text_of(value)});
  print_table(rows);
}

std::string cell(bool value) { return value ? "true" : "false"; }

std::string cell(Time time) { return time.is_set() ? time.to_string() : ""; }

std::string cell(const std::vector<std::string>& words) {
  return fmt::to_string(fmt::join(words, " "));
}

std::string counted(std::uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string human_bytes(std::uint64_t bytes) {
  if (bytes < 1024) return fmt::format("{} B", bytes);
  constexpr std::array units{"KiB", "MiB", "GiB", "TiB"};
  double amount = double(bytes) / 1024;
  std::size_t unit = 0;
  for (; amount >= 1024 && unit + 1 < units.size(); ++unit) amount /= 1024;
  return fmt::format("{:.1f} {}", amount, units.at(unit));
}

std::string human_age(Time since) {
  if (!since.is_set()) return "-";
  const std::int64_t seconds = std::max<std::int64_t>(Time::now().seconds() - since.seconds(), 0);
  if (seconds < 120) return fmt::format("{}s", seconds);
  if (seconds < 7200) return fmt::format("{}m", seconds / 60);
  if (seconds < 172'800) return fmt::format("{}h", seconds / 3600);
  return fmt::format("{}d", seconds / 86'400);
}

void confirm(const std::string& question) {
  fmt::print(stderr, "{} [y/N] ", question);
  std::string answer;
  if (!std::getline(std::cin, answer)) fmt::print(stderr, "\n");
  if (!equal_ignoring_case(trim(answer), "y") && !equal_ignoring_case(trim(answer), "yes")) {
    throw std::runtime_error("nothing was changed; --yes skips the question");
  }
}

}  // namespace busway::cli
