#include "bench/harness.h"

#include <boost/json.hpp>
#include <fmt/format.h>

#include <algorithm>

namespace busway::bench {
namespace {

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[values.size() / 2] + values[(values.size() - 1) / 2]) / 2;
}

std::string figure(double value) {
  if (value >= 1e6) return fmt::format("{:.2f} M", value / 1e6);
  if (value >= 1e3) return fmt::format("{:.1f} k", value / 1e3);
  return fmt::format("{:.1f}", value);
}

}  // namespace

Row measure(const Case& benchmark, int pairs) {
  std::vector<double> ours;
  std::vector<std::vector<double>> theirs(benchmark.baselines.size());
  fmt::print(stderr, "{} ", benchmark.name);
  for (int pair = 0; pair < pairs; ++pair) {
    if (pair % 2 == 0) ours.push_back(benchmark.busway());
    for (std::size_t i = 0; i < theirs.size(); ++i) {
      theirs[i].push_back(benchmark.baselines[i].run());
    }
    if (pair % 2 == 1) ours.push_back(benchmark.busway());
    fmt::print(stderr, ".");
  }
  const auto best = std::ranges::max_element(theirs, {}, median);
  std::vector<double> ratios(ours.size());
  std::ranges::transform(ours, *best, ratios.begin(), std::divides());
  fmt::print(stderr, " {:.2f}x\n", median(ratios));
  return {benchmark.name,
          benchmark.unit,
          median(ours),
          median(*best),
          benchmark.baselines[best - theirs.begin()].label,
          median(ratios),
          std::ranges::min(ratios),
          std::ranges::max(ratios)};
}

std::string as_table(const std::vector<Row>& rows) {
  constexpr std::string_view layout = "| {:32} | {:9} | {:>8} | {:>8} | {:>6} | {:>11} | {:22} |\n";
  std::string table =
      fmt::format(layout, "Case", "Unit", "Busway", "Baseline", "Ratio", "Spread", "Against");
  table += fmt::format("|{0:-<34}|{0:-<11}|{0:-<9}:|{0:-<9}:|{0:-<7}:|{0:-<12}:|{0:-<24}|\n", "");
  for (const Row& row : rows) {
    table += fmt::format(layout, row.name, row.unit, figure(row.busway), figure(row.baseline),
                         fmt::format("{:.2f}", row.ratio),
                         fmt::format("{:.1f}-{:.1f}", row.lowest_ratio, row.highest_ratio),
                         row.baseline_label);
  }
  return table;
}

std::string as_json(const std::vector<Row>& rows) {
  boost::json::array list;
  for (const Row& row : rows) {
    list.push_back(boost::json::object{{"name", row.name},
                                       {"unit", row.unit},
                                       {"busway", row.busway},
                                       {"baseline", row.baseline},
                                       {"ratio", row.ratio}});
  }
  return boost::json::serialize(list) + '\n';
}

}  // namespace busway::bench
