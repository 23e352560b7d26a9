#include "tests/chaos/folder_storm.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <fstream>
#include <map>
#include <random>
#include <set>

#include <busway/busway.h>

#include "tests/support/faulty_disk.h"
#include "tests/support/process.h"
#include "tests/support/waiting.h"

namespace busway::chaos {
namespace {

using namespace std::chrono_literals;

constexpr int folder_publishers = 3;
constexpr int folder_keys = 7;
constexpr std::array folder_groups{"lone", "keyed"};

/// Appends lines of the form "what stream number" to a file. Each is one write, which no kill
/// undoes. A *stream* is what one thread publishes in one run.
class Witness {
 public:
  explicit Witness(const std::string& path)
      : file_(::open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600)) {}  // NOLINT

  void note(std::string_view what, std::string_view id) const {
    const std::string line = fmt::format("{} {}\n", what, id);
    if (write(file_, line.data(), line.size()) != std::ssize(line)) std::abort();
  }

 private:
  const int file_;
};

// One thread confirms each event, one confirms lists, and one flushes.
void publish_for_ever(Bus& bus, const Witness& witness, std::uint64_t run, int publisher) {
  const std::string padding(200, 'x');
  for (int number = 0;;) {
    std::vector<Event> events;
    for (int i = 0; i < (publisher == 0 ? 1 : 20); ++i, ++number) {
      events.emplace_back(Envelope{.id = fmt::format("{}-{} {}", run, publisher, number),
                                   .type = number % 2 == 0 ? "even" : "odd",
                                   .subject = std::to_string(number % folder_keys)},
                          Bytes{.data = padding});
    }
    if (publisher == 2) {
      for (const Event& event : events) bus.publish_async(event);
      bus.flush();
    } else {
      bus.publish(events);
    }
    witness.note("confirmed", events.back().id());
    std::this_thread::sleep_for(1ms);
  }
}

struct FolderVerdict {
  std::uint64_t confirmed = 0;
  std::uint64_t lost = 0;
  std::uint64_t misordered = 0;
  std::uint64_t repeated = 0;
  std::uint64_t blamed = 0;
};

// An event that is under way at several kills in a row is rightly taken for their cause, and
// becomes a dead letter. That is neither a loss nor a fault of order.
FolderVerdict judge_witness(const rig::Scratch& scratch) {
  FolderVerdict verdict;
  std::map<std::string, int> confirmed;
  // By group and stream.
  std::map<std::pair<std::string, std::string>, std::set<int>> handled;
  int number = 0;
  std::ifstream blamed(scratch.path("blamed"));
  for (std::string group, stream; blamed >> group >> stream >> number; ++verdict.blamed)
    handled[{group, stream}].insert(number);
  std::ifstream file(scratch.path("witness"));
  for (std::string what, stream; file >> what >> stream >> number;) {
    if (what == "confirmed") confirmed[stream] = number + 1;
    if (!std::ranges::contains(folder_groups, what)) continue;
    std::set<int>& seen = handled[{what, stream}];
    const int before = number - (what == "lone" ? 1 : folder_keys);
    verdict.misordered += before >= 0 && !seen.contains(before) ? 1 : 0;
    verdict.repeated += seen.insert(number).second ? 0 : 1;
  }
  for (const auto& [stream, count] : confirmed) {
    verdict.confirmed += count;
    for (const char* group : folder_groups) {
      const std::set<int>& seen = handled[{group, stream}];
      verdict.lost += count - std::distance(seen.begin(), seen.lower_bound(count));
    }
  }
  return verdict;
}

}  // namespace

void run_folder_client(const std::string& scratch, std::uint64_t run, const std::string& disk) {
  if (disk != "real") rig::keep_what_survives_power_cut(run, disk != "lying");
  const Witness witness(scratch + "/witness");
  // The journal is small, so that it is trimmed often.
  const auto bus = open("file://" + scratch + "/bus", {.jetstream = {.stream_bytes = mebibyte}});
  const auto lone = bus->subscribe({.name = "lone"},
                                   [&](const Event& event) { witness.note("lone", event.id()); });
  // A few events fail for long enough that their keys are parked.
  const auto keyed = bus->subscribe(
      {.name = "keyed", .retry = {.max_attempts = 0}, .workers = 3},
      [&](const Event& event, const Delivery& delivery) {
        if (run % 10 == 1 && delivery.attempt == 1 && event.id() == fmt::format("{}-1 30", run))
          throw RetryAfter(1s);
        witness.note("keyed", event.id());
      });
  if (run == 0) {
    bus->wait_idle(5min);
    for (const DeadLetter& dead : bus->dead_letters({.limit = 10'000})) {
      if (dead.reason.contains("the process died"))
        Witness(scratch + "/blamed").note(dead.subscriber, dead.event.value().id());  // NOLINT
    }
    fmt::print("done\n");
    return;
  }
  fmt::print("ready\n");
  std::ignore = std::fflush(stdout);
  std::vector<std::jthread> threads;
  threads.reserve(folder_publishers);
  for (int i = 0; i < folder_publishers; ++i)
    threads.emplace_back([&, i] { publish_for_ever(*bus, witness, run, i); });
}

bool run_folder_storm(bool cuts_power, const StormSettings& settings) {
  const rig::Scratch scratch;
  std::string disk = cuts_power ? "volatile" : "real";
  if (settings.plant_loss) disk = "lying";
  const auto client = [&](int run) {
    return rig::Command{{std::filesystem::canonical("/proc/self/exe"), "folder-client",
                         scratch.path(), std::to_string(run), disk}};
  };
  std::mt19937_64 random(settings.seed);
  for (int run = 1; run <= settings.faults; ++run) {
    rig::Process process(client(run));
    // One kill in ten comes while the program starts.
    const bool awaits_start = random() % 10 != 0;
    const auto has_started = [&] { return !process.running() || !process.output().empty(); };
    const bool is_stuck = awaits_start && !rig::eventually(has_started);
    std::this_thread::sleep_for(1us * (random() % (awaits_start ? 450'000 : 30'000)));
    if (is_stuck || !process.running()) {
      fmt::print("FAILED: run {} ended or hung by itself: {}\n", run, process.errors());
      return false;
    }
    process.kill();
    if (cuts_power && std::filesystem::exists(scratch.path("bus")))
      rig::apply_power_cut(scratch.path("bus"));
  }
  const rig::Outcome last = rig::run(client(0), {}, 6min);
  const FolderVerdict verdict = judge_witness(scratch);
  const bool has_passed =
      last.output == "done\n" && verdict.confirmed > 0 && verdict.lost + verdict.misordered == 0;
  fmt::print(
      "{}: {} lost, {} misordered; {} confirmed, {} deliveries repeated, {} {}, {} dead "
      "letters\n{}",
      has_passed ? "PASSED" : "FAILED", verdict.lost, verdict.misordered, verdict.confirmed,
      verdict.repeated, settings.faults, cuts_power ? "power cuts" : "kills", verdict.blamed,
      last.errors);
  return has_passed;
}

}  // namespace busway::chaos
