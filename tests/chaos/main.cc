#include <fmt/format.h>

#include <string>
#include <vector>

#include "tests/chaos/clients.h"
#include "tests/chaos/folder_storm.h"
#include "tests/chaos/service_storm.h"
#include "tests/chaos/upgrade.h"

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
    "  --folder FAULT     Test a bus in a folder instead, with kills or power-cuts\n"
    "  --rate N           Events a second from each of the two publishers (5000)\n"
    "  --keep FOLDER      Keep the clients' journals and logs there\n"
    "  --plant-loss       Purge events from a backlog, to see the checker fail\n"
    "  --plant-misorder   Give each event a key of its own, to see the checker fail\n"
    "  --plant-early      Halve the delays of scheduled events, to see the checker fail\n"
    "  --upgrade-from P   Test an upgrade from the released client P instead, and its rollback\n";

// Returns false if the words are not those of a client.
bool run_as_client(const std::vector<std::string>& words) {
  // The testbed starts its clients as ROLE ADDRESS NUMBER RATE VARIANT.
  if (words.size() == 5 && words[1].starts_with("nats://")) {
    run_client({words[0], words[1], std::stoull(words[2]), std::stoi(words[3]), words[4]});
    return true;
  }
  if (words.size() == 4 && words[0] == "folder-client") {
    run_folder_client(words[1], std::stoull(words[2]), words[3]);
    return true;
  }
  return false;
}

int run(const std::vector<std::string>& words) {
  if (run_as_client(words)) return 0;
  StormSettings settings;
  std::string folder_fault;
  std::optional<rig::Mode> service;
  std::string released_client;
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
    } else if (words[i] == "--folder") {
      folder_fault = words.at(++i);
    } else if (words[i] == "--namespaces") {
      settings.namespaces = true;
    } else if (words[i] == "--rate") {
      settings.events_a_second = std::max(1, std::stoi(words.at(++i)));
    } else if (words[i] == "--keep") {
      settings.keep_in = words.at(++i);
    } else if (words[i] == "--plant-loss") {
      settings.plant_loss = true;
    } else if (words[i] == "--plant-misorder") {
      settings.client_variant = "misorder";
    } else if (words[i] == "--plant-early") {
      settings.client_variant = "early";
    } else if (words[i] == "--upgrade-from") {
      released_client = words.at(++i);
    } else {
      fmt::print(stderr, "{}", usage);
      return 2;
    }
  }
  bool passed = false;
  if (!folder_fault.empty()) {
    passed = run_folder_storm(folder_fault == "power-cuts", settings);
  } else if (!released_client.empty()) {
    passed = run_upgrade(released_client, settings);
  } else if (service) {
    passed = run_service_storm(*service, settings);
  } else {
    passed = run_storm(settings);
  }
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
