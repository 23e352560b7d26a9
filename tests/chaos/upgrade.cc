#include "tests/chaos/upgrade.h"

#include <fmt/format.h>

#include "tests/chaos/testbed.h"
#include "tests/support/waiting.h"

namespace busway::chaos {
namespace {

using namespace std::chrono_literals;

// How long each mix of versions runs under load.
constexpr auto time_for_each_mix = 4s;

class RollingUpgrade {
 public:
  RollingUpgrade(std::string released_client, const StormSettings& settings)
      : released_(std::move(released_client)), testbed_(settings) {
    // Mixed versions keep no order.
    for (GroupJournals& group : testbed_.history().groups) group.ordered = false;
  }

  bool run() {
    return testbed_.finish(start_released() && upgrade() && check_refusal() && roll_back());
  }

 private:
  using Client = Testbed::Client;

  static bool step(const std::string& what, bool succeeded) {
    fmt::print("{}: {}\n", what, succeeded ? "ok" : "FAILED");
    std::ignore = std::fflush(stdout);
    return succeeded;
  }

  bool run_mix(const std::string& what) {
    const std::int64_t began_at = now_ms();
    const bool flows = testbed_.flows_after(began_at);
    const std::int64_t took = now_ms() - began_at;
    std::this_thread::sleep_for(time_for_each_mix);
    return step(fmt::format("{}; waited {} ms for events", what, took), flows);
  }

  // An empty program means this version.
  bool replace(Client& client, const std::string& program, const std::string& what) {
    if (client.process) testbed_.stop(client);
    client.program = program;
    testbed_.start(client);
    return run_mix(fmt::format("{} a client ({})", what, client.role));
  }

  std::uint64_t parked_events() {
    const std::vector<NameStatus> groups = testbed_.admin().names();
    return std::ranges::find(groups, "keyed", &NameStatus::name)->parked_events;
  }

  template <class Condition>
  static bool wait_for(Condition condition) {
    return rig::eventually(
        [&] {
          std::this_thread::sleep_for(100ms);
          return condition();
        },
        90s);
  }

  template <class Function>
  bool for_each_keyed_member(Function function) {
    return std::ranges::all_of(testbed_.clients(), [&](Client& client) {
      return client.role != "keyed" || function(client);
    });
  }

  bool start_released() {
    for (Client& client : testbed_.clients()) {
      client.program = released_;
      if (client.role != "scheduler") testbed_.start(client);
    }
    return run_mix("start the released version");
  }

  bool upgrade() {
    return std::ranges::all_of(testbed_.clients(),
                               [&](Client& client) { return replace(client, "", "upgrade"); });
  }

  // Leaves the keyed group with parked events and no member.
  bool stop_while_parked() {
    if (parked_events() == 0) return false;
    for_each_keyed_member([&](Client& member) {
      testbed_.kill(member);
      return true;
    });
    if (parked_events() > 0) return true;
    restart_keyed_members();
    return false;
  }

  void restart_keyed_members() {
    for (Client& client : testbed_.clients()) {
      if (client.role == "keyed") testbed_.start(client);
    }
  }

  bool check_refusal() {
    if (!step("stop a group that has parked events", wait_for([&] { return stop_while_parked(); })))
      return false;
    rig::Process released({{released_, "keyed", testbed_.address()}});
    const bool has_exited = wait_for([&] { return !released.running(); });
    fmt::print("{}", released.errors());
    const bool refused = has_exited && released.wait() == 1 && released.output().empty() &&
                         released.errors().contains("format");
    restart_keyed_members();
    return step("a released member refuses it", refused) && run_mix("start its members again");
  }

  // These are the steps that the changelog gives.
  bool roll_back() {
    testbed_.stop(testbed_.client("scheduler"));
    const bool stopped_parking = for_each_keyed_member([&](Client& member) {
      member.variant = "no-parking";
      return replace(member, "", "set parked_bytes to 0 in");
    });
    const auto is_drained = [&] {
      return parked_events() + testbed_.admin().scheduled_count() == 0;
    };
    return stopped_parking && step("wait for parked and scheduled events", wait_for(is_drained)) &&
           std::ranges::all_of(testbed_.clients(), [&](Client& client) {
             return client.role == "scheduler" || replace(client, released_, "roll back");
           });
  }

  const std::string released_;
  Testbed testbed_;
};

}  // namespace

bool run_upgrade(const std::string& released_client, const StormSettings& settings) {
  return RollingUpgrade(released_client, settings).run();
}

}  // namespace busway::chaos
