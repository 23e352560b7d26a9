#pragma once

#include <functional>
#include <string>
#include <vector>

namespace busway::bench {

struct Contender {
  std::string label;
  /// One run. Larger is better.
  std::function<double()> run;
};

struct Case {
  std::string name;
  std::string unit;
  std::function<double()> busway;
  /// Busway is compared with the best of them.
  std::vector<Contender> baselines;
};

struct Row {
  std::string name;
  std::string unit;
  /// Medians.
  double busway;
  double baseline;
  std::string baseline_label;
  /// The median, the lowest and the highest of the pairs' ratios.
  double ratio;
  double lowest_ratio;
  double highest_ratio;
};

/// Runs Busway and the baselines by turns, changing who goes first.
Row measure(const Case& benchmark, int pairs);

std::string as_table(const std::vector<Row>& rows);
std::string as_json(const std::vector<Row>& rows);

struct Settings {
  /// A server of the user's. When empty, the cases start their own.
  std::string nats;
  /// Multiplies the number of events.
  double scale = 1;
};

std::vector<Case> all_cases(const Settings& settings);

}  // namespace busway::bench
