#include "tests/chaos/storm.h"

#include <fmt/format.h>

#include <array>
#include <csignal>
#include <functional>
#include <random>

#include <busway/busway.h>

#include "tests/chaos/clients.h"
#include "tests/chaos/testbed.h"
#include "tests/common/plain_client.h"
#include "tests/support/waiting.h"

namespace busway::chaos {
namespace {

using namespace std::chrono_literals;

struct Fault {
  std::string description;
  std::function<void()> heal;
  /// It lasts longer than any other, so that another member takes over meanwhile.
  bool is_long = false;
};

class FaultInjector {
 public:
  explicit FaultInjector(const StormSettings& settings)
      : settings_(settings), random_(settings.seed), testbed_(settings) {
    for (Testbed::Client& client : testbed_.clients()) testbed_.start(client);
  }

  bool run() {
    bool flows = testbed_.flows_after(now_ms());
    if (settings_.plant_loss) plant_loss();
    // For the first two thirds of the run, the stream can be trimmed only by channel.
    leave_absent_group_a_backlog();
    int fault = 1;
    for (; fault <= settings_.faults * 2 / 3 && flows; ++fault) flows = inject_and_heal(fault);
    const bool has_kept_backlog = flows && absent_group_gets_backlog();
    for (; fault <= settings_.faults && flows; ++fault) flows = inject_and_heal(fault);
    const auto has_enough = [&] { return testbed_.confirmed_so_far() >= settings_.events; };
    const auto timeout = 1s * (60 + settings_.events / settings_.events_a_second);
    return testbed_.finish(flows && rig::eventually(has_enough, timeout)) && has_kept_backlog;
  }

 private:
  static constexpr std::size_t servers = Testbed::server_count;

  std::size_t pick(std::size_t count) { return random_() % count; }

  std::unique_ptr<Bus> open_bus() {
    return open("nats://" + testbed_.server(0).host_and_port(), client_options());
  }
  static SubscribeOptions absent_group() {
    return {.name = "absent", .channels = {"rare.a", "rare.b"}};
  }

  void leave_absent_group_a_backlog() {
    const auto bus = open_bus();
    bus->subscribe(absent_group(), [](const Event&) {}).unsubscribe();
    for (const char* channel : {"rare.a", "rare.b", "rare.a"})
      bus->publish(Event({.type = channel}));
  }

  bool absent_group_gets_backlog() {
    std::string channels;
    const auto bus = open_bus();
    const Subscription subscription = bus->subscribe(
        absent_group(), [&](const Event& event) { channels += event.type().back(); });
    bus->wait_idle(2min);
    bus->close();
    fmt::print("the absent group got {} of its 3 events\n", channels.size());
    return channels == "aba";
  }

  // More often than not, the leader of a stream or of a consumer.
  std::pair<std::size_t, std::string> pick_server() {
    const std::array<std::pair<const char*, const char*>, 5> leaders{
        {{"STREAM.INFO.busway_events", "the stream's leader"},
         {"CONSUMER.INFO.busway_events.keyed", "a consumer's leader"},
         {"STREAM.INFO.busway_state", "the state's leader"},
         {"STREAM.INFO.busway_parked", "the parked stream's leader"},
         {"STREAM.INFO.busway_scheduled", "the scheduled stream's leader"}}};
    const std::size_t any = pick(servers);
    if (const std::size_t which = pick(leaders.size() + 1); which < leaders.size()) {
      const std::string info = test::PlainClient(testbed_.server(any).host_and_port())
                                   .ask(std::string("$JS.API.") + leaders.at(which).first);
      constexpr std::string_view key = R"("leader":"n)";
      if (const std::size_t found = info.find(key); found != std::string::npos) {
        return {info.at(found + key.size()) - '0', leaders.at(which).second};
      }
    }
    return {any, "a server"};
  }

  Fault inject_into_server() {
    const auto [index, what] = pick_server();
    rig::NatsServer& server = testbed_.server(index);
    const Host& host = testbed_.server_host(index);
    switch (pick(settings_.namespaces ? 5 : 3)) {
      case 0: server.kill(); return {"kill " + what, [&] { server.start(); }};
      case 1: server.stop(); return {"restart " + what, [&] { server.start(); }};
      case 2: server.signal(SIGSTOP); return {"freeze " + what, [&] { server.signal(SIGCONT); }};
      case 3: Network::cut_off(host); return {"isolate " + what, [&] { Network::reconnect(host); }};
      default:
        Network::cut_off(host, {testbed_.server_host((index + 1) % servers).address,
                                testbed_.server_host((index + 2) % servers).address});
        return {"partition " + what + " from its peers", [&] { Network::reconnect(host); }};
    }
  }

  Fault inject_into_client() {
    // The members of the keyed group come first, and get more than their share.
    auto& clients = testbed_.clients();
    Testbed::Client& client = clients[pick(pick(2) == 0 ? 3 : clients.size())];
    const std::string what =
        fmt::format("a client ({})", std::filesystem::path(client.journal).filename().string());
    const bool is_long = pick(2) == 0 && (client.role == "keyed" || client.role == "exclusive");
    const auto start = [&] { testbed_.start(client); };
    switch (pick(settings_.namespaces ? 5 : 4)) {
      case 0: testbed_.kill(client); return {"kill " + what, start, is_long};
      case 1: testbed_.stop(client); return {"restart " + what, start};
      case 2:
      case 3: return {"freeze " + what, freeze(client), is_long};
      default:
        Network::cut_off(client.host);
        return {"isolate " + what, [&] { Network::reconnect(client.host); }, is_long};
    }
  }

  // Returns the function that ends the freeze.
  std::function<void()> freeze(Testbed::Client& client) {
    client.process->signal(SIGSTOP);
    // A signal takes a moment to stop every thread.
    std::this_thread::sleep_for(50ms);
    return [&, from = now_ns()] {
      testbed_.history().freezes.push_back({client.journal, from, now_ns()});
      client.process->signal(SIGCONT);
    };
  }

  Fault inject() {
    const std::size_t roll = pick(20);
    if (roll < 9) return inject_into_server();
    if (roll < 17) return inject_into_client();
    if (roll < 19) {
      const Fault server = inject_into_server();
      const Fault client = inject_into_client();
      return {server.description + ", and " + client.description, [=] {
                server.heal();
                client.heal();
              }};
    }
    for (std::size_t i = 0; i < servers; ++i) testbed_.server(i).kill();
    return {"kill every server", [&] {
              for (std::size_t i = 0; i < servers; ++i) testbed_.server(i).start();
            }};
  }

  bool inject_and_heal(int number) {
    const std::int64_t began_at = now_ms();
    const Fault fault = inject();
    const std::size_t longest = std::size_t(settings_.longest_fault_seconds) * 1000;
    const std::chrono::milliseconds length(fault.is_long ? longest + pick(longest * 2 / 3)
                                                         : 100 + pick(longest));
    std::this_thread::sleep_for(length);
    fault.heal();
    const std::int64_t healed_at = now_ms();
    testbed_.history().fault_ends.push_back({fault.description, healed_at});
    const bool resumed = testbed_.flows_after(healed_at);
    fmt::print("{:3} at {} ms: {} for {} ms; {} after {} ms\n", number, began_at, fault.description,
               length.count(), resumed ? "flowing" : "STILL STALLED", now_ms() - healed_at);
    std::ignore = std::fflush(stdout);
    std::this_thread::sleep_for(1ms * pick(1000));
    return resumed;
  }

  // Purges events from the backlog of a group that is not running.
  void plant_loss() {
    Testbed::Client& narrow = testbed_.client("narrow");
    testbed_.stop(narrow);
    const std::uint64_t before = testbed_.confirmed_so_far();
    std::ignore = rig::eventually([&] { return testbed_.confirmed_so_far() > before + 2000; });
    test::PlainClient plain(testbed_.server(0).host_and_port());
    plain.api().discard_through(test::events_stream,
                                plain.api().stream(test::events_stream).last - 1);
    testbed_.start(narrow);
  }

  const StormSettings settings_;
  std::mt19937_64 random_;
  Testbed testbed_;
};

}  // namespace

bool run_storm(const StormSettings& settings) { return FaultInjector(settings).run(); }

}  // namespace busway::chaos
