#include <CLI/CLI.hpp>
#include <fmt/format.h>

#include "bench/harness.h"

namespace busway::bench {
namespace {

int run(int argc, char** argv) {
  Settings settings;
  std::string only;
  int pairs = 5;
  bool json = false;
  CLI::App app("Compares Busway with its baselines, in alternating pairs", "busway-bench");
  app.add_option("--only", only, "Only the cases whose names begin so");
  app.add_flag("--json", json, "Print JSON");
  app.add_option("--pairs", pairs, "Runs of each side")
      ->capture_default_str()
      ->check(CLI::Range(1, 99));
  app.add_option("--scale", settings.scale, "Multiplies the number of events")
      ->check(CLI::Range(0.0001, 100.0));
  app.add_option("--nats", settings.nats, "Use this server, as nats://host:4222");
  CLI11_PARSE(app, argc, argv);

  std::vector<Row> rows;
  for (const Case& benchmark : all_cases(settings)) {
    if (benchmark.name.starts_with(only)) rows.push_back(measure(benchmark, pairs));
  }
  if (rows.empty()) throw std::runtime_error("no case begins with " + only);
  fmt::print("{}", json ? as_json(rows) : as_table(rows));
  return 0;
}

}  // namespace
}  // namespace busway::bench

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape)
  try {
    return busway::bench::run(argc, argv);
  } catch (const std::exception& error) {
    fmt::print(stderr, "busway-bench: {}\n", error.what());
    return 1;
  }
}
