#include <fmt/format.h>

#include "bench/runs.h"
#include "tests/support/process.h"

namespace busway::bench {

std::string sibling_program(const std::string& name) {
  return std::filesystem::canonical("/proc/self/exe").parent_path() / name;
}

double run_go_channels(const std::string& variant, const Load& load) {
  const rig::Outcome outcome =
      rig::run({{sibling_program("busway-bench-go"), "-by", variant,
                 fmt::format("-events={}", load.events_per_publisher()),
                 fmt::format("-publishers={}", load.publishers),
                 fmt::format("-subscribers={}", load.subscribers)}});
  if (outcome.status != 0) throw std::runtime_error("the Go baseline failed: " + outcome.errors);
  return std::stod(outcome.output);
}

}  // namespace busway::bench
