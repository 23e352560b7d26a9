#include "bench/harness.h"

#include <fmt/format.h>

#include <algorithm>

namespace busway::bench {
namespace {

using Samples = std::vector<Sample>;

template <class Range, class Projection = std::identity>
double median(const Range& items, Projection value_of = {}) {
  std::vector<double> values(items.size());
  std::ranges::transform(items, values.begin(), value_of);
  std::ranges::sort(values);
  return (values[values.size() / 2] + values[(values.size() - 1) / 2]) / 2;
}

Row row_of(const Case& benchmark, std::size_t figure, const Samples& ours,
           const std::vector<Samples>& theirs) {
  const auto merit = [&](const Sample& sample) {
    return benchmark.unit.ends_with("/s") ? sample.figures.at(figure)
                                          : 1 / sample.figures.at(figure);
  };
  const auto side = [&](const std::string& label, const Samples& samples) {
    return Side{label, median(samples, [&](const Sample& one) { return one.figures.at(figure); }),
                median(samples, &Sample::cpu_nanos_per_event),
                median(samples, &Sample::peak_bytes)};
  };
  const auto best = std::ranges::max_element(
      theirs, {}, [&](const Samples& samples) { return median(samples, merit); });
  std::vector<double> ratios(ours.size());
  std::ranges::transform(ours, *best, ratios.begin(), std::divides(), merit, merit);
  return {benchmark.name + benchmark.suffixes[figure],
          benchmark.unit,
          side("Busway", ours),
          side(benchmark.baselines[best - theirs.begin()].label, *best),
          median(ratios),
          std::ranges::min(ratios),
          std::ranges::max(ratios),
          figure == 0 ? benchmark.target : std::nullopt};
}

}  // namespace

std::vector<Row> measure(const Case& benchmark, int pairs) {
  Samples ours;
  std::vector<Samples> theirs(benchmark.baselines.size());
  fmt::print(stderr, "{} ", benchmark.name);
  for (int pair = 0; pair < pairs; ++pair) {
    if (pair % 2 == 0) ours.push_back(benchmark.busway());
    for (std::size_t i = 0; i < theirs.size(); ++i) {
      theirs[i].push_back(benchmark.baselines[i].run());
    }
    if (pair % 2 == 1) ours.push_back(benchmark.busway());
    fmt::print(stderr, ".");
  }
  std::vector<Row> rows;
  rows.reserve(benchmark.suffixes.size());
  for (std::size_t figure = 0; figure < benchmark.suffixes.size(); ++figure) {
    rows.push_back(row_of(benchmark, figure, ours, theirs));
  }
  fmt::print(stderr, " {:.2f}x\n", rows.front().ratio);
  return rows;
}

}  // namespace busway::bench
