#include <fmt/format.h>

#include "bench/runs.h"
#include "tests/support/process.h"
#include "tests/support/waiting.h"

namespace busway::bench {

std::string sibling_program(const std::string& name) {
  return std::filesystem::canonical("/proc/self/exe").parent_path() / name;
}

double run_go_channels(const std::string& variant, const Load& load) {
  const rig::Outcome outcome = rig::run({{sibling_program("busway-bench-go"), "-by", variant,
                                          fmt::format("-events={}", load.events_per_publisher()),
                                          fmt::format("-publishers={}", load.publishers),
                                          fmt::format("-subscribers={}", load.subscribers)}});
  if (outcome.status != 0) throw std::runtime_error("the Go baseline failed: " + outcome.errors);
  return std::stod(outcome.output);
}

double run_on_file(const std::vector<std::string>& command, const std::string& file,
                   std::int64_t events) {
  const rig::Stopwatch stopwatch;
  const rig::Outcome outcome =
      rig::run({.arguments = command, .input_file = file, .output_file = "/dev/null"});
  if (outcome.status != 0) throw std::runtime_error(command[0] + " failed: " + outcome.errors);
  return double(events) / stopwatch.seconds();
}

}  // namespace busway::bench
