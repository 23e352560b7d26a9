#include "cli/parse/header_file.h"

#include <fmt/format.h>

#include <stdexcept>

#include "base/text.h"
#include "base/text_file.h"

namespace busway::cli {

std::vector<std::pair<std::string, std::string>> read_header_file(const std::string& file) {
  std::vector<std::pair<std::string, std::string>> headers;
  const std::string text = read_text_file(file);
  std::size_t number = 0;
  for (std::string_view line : split(text, '\n')) {
    ++number;
    if (trim(line).empty()) continue;
    if (!line.contains(':')) {
      throw std::runtime_error(
          fmt::format("{}:{}: a header must have the form Name: value", printable(file), number));
    }
    const std::string_view name = trim(take_until(line, ':'));
    if (std::ranges::any_of(headers, [&](const auto& header) { return header.first == name; })) {
      throw std::runtime_error(
          fmt::format("{}:{}: {} is there twice", printable(file), number, quote(name)));
    }
    headers.emplace_back(name, trim(line));
  }
  return headers;
}

}  // namespace busway::cli
