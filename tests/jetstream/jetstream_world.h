#pragma once

#include <iterator>
#include <sstream>

#include <busway/admin.h>

#include "tests/common/plain_client.h"
#include "tests/common/world.h"

namespace busway::test {

struct JetStreamWorld : World {
  explicit JetStreamWorld(rig::ServerSettings settings = {})
      : World(Binding::jetstream, std::move(settings)) {}

  /// The events that the consumer group receives when it is started again.
  Strings run(const SubscribeOptions& options, BusOptions bus_options = {}) {
    Record seen;
    const auto bus = open(std::move(bus_options));
    const auto subscription = bus->subscribe(options, seen.ids());
    bus->wait_idle();
    return seen.entries();
  }

  PlainClient plain{server().host_and_port()};
};

inline constexpr auto short_ack_wait = 1s;

/// A subscriber in another process. See member_main.cc.
class MemberProcess : public rig::Process {
 public:
  MemberProcess(const std::string& address, std::chrono::milliseconds pace,
                std::chrono::milliseconds ack_wait = short_ack_wait, bool exclusive = false)
      : Process(command(address, pace, ack_wait, exclusive)) {
    REQUIRE(eventually([&] { return contains(errors(), "subscribed") || !running(); }));
  }

  [[nodiscard]] Strings handled() const {
    std::istringstream lines(output());
    return {std::istream_iterator<std::string>(lines), {}};
  }

 private:
  static rig::Command command(const std::string& address, std::chrono::milliseconds pace,
                              std::chrono::milliseconds ack_wait, bool exclusive) {
    rig::Command command{{built("busway_test_member"), address, "worker",
                          std::to_string(pace.count()), std::to_string(ack_wait.count())}};
    if (exclusive) command.arguments.emplace_back("exclusive");
    return command;
  }
};

/// In order, with repeats removed.
inline Strings distinct(Strings ids) {
  ids = sorted(std::move(ids));
  ids.erase(std::unique(ids.begin(), ids.end()), ids.end());
  return ids;
}

inline Strings joined(Strings first, const Strings& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

}  // namespace busway::test
