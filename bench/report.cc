#include "bench/report.h"

#include <boost/json.hpp>
#include <fmt/format.h>
#include <fmt/os.h>
#include <re2/re2.h>

#include <cmath>

#include "base/text.h"

namespace busway::bench {
namespace {

namespace json = boost::json;

constexpr int shapes_against_go = 5;

std::string both(const Row& row, double Side::* member, double unit) {
  const auto one = [&](const Side& side) {
    const double value = side.*member / unit;
    return value == 0 ? "-" : fmt::format("{:.{}f}", value, value < 10 ? 2 : 0);
  };
  return fmt::format("{} / {}", one(row.busway), one(row.baseline));
}

std::string target_of(const Row& row) {
  if (!row.target) return "";
  return fmt::format("{:g}{}", *row.target, row.ratio < *row.target ? ", missed" : "");
}

json::value json_of(const Side& side) {
  return {{"label", side.label},
          {"figure", side.figure},
          {"cpu_nanos_per_event", side.cpu_nanos_per_event},
          {"peak_bytes", side.peak_bytes}};
}

std::string text_at(const json::value& object, const char* key) {
  return json::value_to<std::string>(object.at(key));
}

double number_at(const json::value& object, const char* key) {
  return object.at(key).to_number<double>();
}

Side side_of(const json::value& side) {
  return {text_at(side, "label"), number_at(side, "figure"), number_at(side, "cpu_nanos_per_event"),
          number_at(side, "peak_bytes")};
}

void write_file(const std::string& path, const std::string& text) {
  fmt::output_file(path).print("{}", text);
}

Rows matching(Rows rows, std::string_view pattern) {
  const RE2 expression{std::string(pattern)};
  std::erase_if(rows, [&](const Row& row) { return !RE2::FullMatch(row.name, expression); });
  if (rows.empty()) throw std::runtime_error(fmt::format("no saved row matches {}", pattern));
  return rows;
}

}  // namespace

std::string short_figure(double value) {
  if (value >= 1e6) return fmt::format("{:.2f} M", value / 1e6);
  if (value >= 1e3) return fmt::format("{:.1f} k", value / 1e3);
  return fmt::format("{:.1f}", value);
}

std::string as_table(const Rows& rows) {
  constexpr std::string_view layout =
      "| {:36} | {:8} | {:>8} | {:>8} | {:>6} | {:>9} | {:>6} | {:>12} | {:>11} | {:22} |\n";
  std::string table = fmt::format(layout, "Case", "Unit", "Busway", "Baseline", "Ratio", "Spread",
                                  "Target", "CPU µs/event", "Peak MiB", "Against");
  table += fmt::format(
      "|{0:-<38}|{0:-<10}|{0:-<9}:|{0:-<9}:|{0:-<7}:|{0:-<10}:|{0:-<7}:|{0:-<13}:|{0:-<12}:|{0:-<"
      "24}|\n",
      "");
  double product = 1;
  int against_go = 0;
  for (const Row& row : rows) {
    table += fmt::format(layout, row.name, row.unit, short_figure(row.busway.figure),
                         short_figure(row.baseline.figure), fmt::format("{:.2f}", row.ratio),
                         fmt::format("{:.1f}-{:.1f}", row.lowest_ratio, row.highest_ratio),
                         target_of(row), both(row, &Side::cpu_nanos_per_event, 1e3),
                         both(row, &Side::peak_bytes, 1 << 20), row.baseline.label);
    if (!row.name.starts_with("inproc/go/")) continue;
    product *= row.ratio;
    ++against_go;
  }
  if (against_go == shapes_against_go) {
    table += fmt::format("\nThe geometric mean against Go is {:.2f}, and its target is 3.\n",
                         std::pow(product, 1.0 / against_go));
  }
  return table;
}

std::string as_json(const Rows& rows) {
  json::array list;
  for (const Row& row : rows) {
    list.push_back(json::object{{"name", row.name},
                                {"unit", row.unit},
                                {"busway", row.busway.figure},
                                {"baseline", row.baseline.figure},
                                {"ratio", row.ratio}});
  }
  return json::serialize(list) + '\n';
}

Rows load_rows(const std::string& file) {
  Rows rows;
  const std::string text = rig::read_file(file);
  for (const std::string_view line : split(text, '\n')) {
    if (line.empty()) continue;
    const json::value row = json::parse(line);
    rows.push_back({text_at(row, "name"),
                    text_at(row, "unit"),
                    side_of(row.at("busway")),
                    side_of(row.at("baseline")),
                    number_at(row, "ratio"),
                    number_at(row, "lowest_ratio"),
                    number_at(row, "highest_ratio"),
                    {}});
    if (!row.at("target").is_null()) rows.back().target = number_at(row, "target");
  }
  return rows;
}

void save_rows(const std::string& file, const Rows& rows) {
  Rows all = load_rows(file);
  for (const Row& row : rows) {
    const auto old = std::ranges::find(all, row.name, &Row::name);
    (old == all.end() ? all.emplace_back() : *old) = row;
  }
  std::string text;
  for (const Row& row : all) {
    text += json::serialize(
        json::object{{"name", row.name},
                     {"unit", row.unit},
                     {"busway", json_of(row.busway)},
                     {"baseline", json_of(row.baseline)},
                     {"ratio", row.ratio},
                     {"lowest_ratio", row.lowest_ratio},
                     {"highest_ratio", row.highest_ratio},
                     {"target", row.target ? json::value(*row.target) : json::value()}});
    text += '\n';
  }
  write_file(file, text);
}

void update_page(const std::string& page, const Rows& rows) {
  const std::string old = rig::read_file(page);
  if (old.empty()) throw std::runtime_error("cannot read " + page);
  std::string text;
  bool in_table = false;
  for (std::string_view rest = old; !rest.empty();) {
    const std::string line(take_until(rest, '\n'));
    in_table = in_table && line != "<!-- end -->";
    if (in_table) continue;
    text += line + '\n';
    std::string pattern;
    if (RE2::FullMatch(line, "<!-- table (.+) -->", &pattern)) {
      text += as_table(matching(rows, pattern));
      in_table = true;
    } else if (std::string file;
               RE2::FullMatch(line, "<!-- chart (\\S+) (.+) -->", &file, &pattern)) {
      write_file(std::filesystem::path(page).parent_path() / file,
                 as_chart(matching(rows, pattern)));
    }
  }
  if (in_table) throw std::runtime_error(page + " has a table without <!-- end -->");
  write_file(page, text);
}

}  // namespace busway::bench
