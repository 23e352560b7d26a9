#include <fmt/format.h>

#include <string>
#include <vector>

#include "tests/chaos/clients.h"
#include "tests/chaos/service_storm.h"

namespace busway::chaos {
namespace {

constexpr std::string_view usage =
    "Usage: busway-chaos [OPTIONS]\n\n"
    "  --seed N           Chooses the faults (1)\n"
    "  --faults N         How many (200)\n"
    "  --events N         The least number of confirmed events (5000000)\n"
    "  --longest-fault N  In seconds (7)\n"
    "  --namespaces       A network namespace a process, with partitions; needs root\n"
    "  --service MODE     Test the service instead, on loopback: single-node or nats\n"
    "  --plant-loss       Purge events that are owed, to see the checker fail\n";

int run(const std::vector<std::string>& words) {
  // The storm starts its clients as ROLE ADDRESS NUMBER RATE.
  if (words.size() == 4 && words[1].starts_with("nats://")) {
    words[0] == "publisher" ? run_publisher(words[1], std::stoull(words[2]), std::stoi(words[3]))
                            : run_subscriber(words[1], words[0]);
    return 0;
  }
  StormSettings settings;
  std::optional<rig::Mode> service;
  for (std::size_t i = 0; i < words.size(); ++i) {
    if (words[i] == "--seed") {
      settings.seed = std::stoull(words.at(++i));
    } else if (words[i] == "--faults") {
      settings.faults = std::stoi(words.at(++i));
    } else if (words[i] == "--events") {
      settings.events = std::stoull(words.at(++i));
    } else if (words[i] == "--longest-fault") {
      settings.longest_fault_seconds = std::max(1, std::stoi(words.at(++i)));
    } else if (words[i] == "--service") {
      service = words.at(++i) == "nats" ? rig::Mode::nats : rig::Mode::single_node;
    } else if (words[i] == "--namespaces") {
      settings.namespaces = true;
    } else if (words[i] == "--plant-loss") {
      settings.plant_loss = true;
    } else {
      fmt::print(stderr, "{}", usage);
      return 2;
    }
  }
  const bool passed = service ? run_service_storm(*service, settings) : run_storm(settings);
  return passed ? 0 : 1;
}

}  // namespace
}  // namespace busway::chaos

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape)
  try {
    return busway::chaos::run({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    fmt::print(stderr, "busway-chaos: {}\n", error.what());
    return 1;
  }
}
