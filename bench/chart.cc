#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "bench/report.h"

namespace busway::bench {
namespace {

constexpr int width = 860;
constexpr int margin = 16;
constexpr int bars_start = 230;
constexpr int longest_bar = 370;
constexpr int bar_height = 16;
constexpr int row_height = 48;

std::string text_at(int x, int y, std::string_view attributes, std::string_view text) {
  std::string safe;
  for (const char c : text) {
    safe += c == '<' || c == '&' ? fmt::format("&#{};", int{c}) : std::string(1, c);
  }
  return fmt::format("<text x=\"{}\" y=\"{}\" {}>{}</text>\n", x, y, attributes, safe);
}

std::string bar(int top, double share, std::string_view colour, const std::string& label) {
  const int length = std::max(static_cast<int>(share * longest_bar), 2);
  return fmt::format("<rect x=\"{}\" y=\"{}\" width=\"{}\" height=\"{}\" rx=\"2\" fill=\"{}\"/>\n",
                     bars_start, top, length, bar_height, colour) +
         text_at(bars_start + length + 6, top + 12, R"(font-size="12")", label);
}

}  // namespace

std::string as_chart(const Rows& rows) {
  double largest = 0;
  for (const Row& row : rows) largest = std::max({largest, row.busway.figure, row.baseline.figure});
  const int height = 3 * margin + row_height * static_cast<int>(rows.size());
  std::string svg = fmt::format(
      "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 {0} {1}\" width=\"{0}\" "
      "font-family=\"sans-serif\" font-size=\"14\" fill=\"#1f2328\">\n"
      "<rect width=\"{0}\" height=\"{1}\" fill=\"white\"/>\n",
      width, height);
  svg += text_at(bars_start, 24, R"(font-size="12" fill="#59636e")", rows.front().unit);
  int top = 2 * margin + 4;
  for (const Row& row : rows) {
    std::string_view name = row.name;
    take_until(name, '/');
    svg += text_at(bars_start - 10, top + 22, R"(text-anchor="end")", name);
    for (const Side* side : {&row.busway, &row.baseline}) {
      const bool is_ours = side == &row.busway;
      svg += bar(top + (is_ours ? 0 : bar_height + 2), side->figure / largest,
                 is_ours ? "#0969da" : "#afb8c1",
                 fmt::format("{}, {}", short_figure(side->figure), side->label));
    }
    svg += text_at(width - margin, top + 22, R"(text-anchor="end" font-weight="bold")",
                   fmt::format("{:.1f}×", row.ratio));
    top += row_height;
  }
  return svg + "</svg>\n";
}

}  // namespace busway::bench
