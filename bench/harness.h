#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "bench/meter.h"

namespace busway::bench {

/// One checked run.
using Run = std::function<Sample()>;

struct Contender {
  std::string label;
  Run run;
};

struct Case {
  /// Begins with inproc/, file/, jetstream/, cli/ or service/.
  std::string name;
  /// For a rate, which ends in "/s", larger is better. For anything else, smaller is.
  std::string unit;
  Run busway;
  /// Busway is compared with the best of them.
  std::vector<Contender> baselines;
  /// The lowest ratio that the project accepts for the first figure.
  std::optional<double> target{};
  /// What each of a sample's figures adds to the name of its row.
  std::vector<std::string> suffixes{""};
};

/// The medians of one side's runs.
struct Side {
  std::string label;
  double figure = 0;
  /// Both are 0 when they were not measured.
  double cpu_nanos_per_event = 0;
  double peak_bytes = 0;
};

struct Row {
  std::string name;
  std::string unit;
  Side busway;
  Side baseline;
  /// The median, the lowest and the highest of the pairs' ratios. Larger is better.
  double ratio;
  double lowest_ratio;
  double highest_ratio;
  std::optional<double> target;
};

/// Runs Busway and the baselines alternately, varying which goes first. Prints its progress.
std::vector<Row> measure(const Case& benchmark, int pairs);

}  // namespace busway::bench
