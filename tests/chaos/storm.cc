#include "tests/chaos/storm.h"

#include <fmt/format.h>

#include <csignal>
#include <deque>
#include <fstream>
#include <functional>
#include <random>
#include <sstream>

#include <busway/admin.h>
#include <busway/busway.h>

#include "tests/chaos/checker.h"
#include "tests/chaos/clients.h"
#include "tests/chaos/network.h"
#include "tests/common/plain_client.h"
#include "tests/support/nats_server.h"
#include "tests/support/waiting.h"

namespace busway::chaos {
namespace {

using namespace std::chrono_literals;

constexpr int events_a_second = 5000;
constexpr std::int64_t longest_resume_ms = 15'000;
constexpr std::size_t servers = 3;

// The two numbers on the journal's last whole line of that kind, or zeros.
std::pair<std::int64_t, std::int64_t> last_entry(const std::string& path, char kind) {
  std::ifstream file(path, std::ios::ate);
  file.seekg(std::max<std::streamoff>(std::streamoff(file.tellg()) - 512, 0));
  std::pair<std::int64_t, std::int64_t> entry;
  for (std::string line; std::getline(file, line) && !file.eof();) {
    if (line.starts_with(kind)) std::istringstream(line.substr(1)) >> entry.first >> entry.second;
  }
  return entry;
}

struct Fault {
  std::string description;
  std::function<void()> heal;
};

class Storm {
 public:
  explicit Storm(const StormSettings& settings)
      : settings_(settings),
        random_(settings.seed),
        network_(settings.namespaces ? std::make_optional<Network>() : std::nullopt),
        cluster_(server_settings()) {
    evidence_.names = {{"shared", false}, {"exclusive", false}, {"narrow", true}};
    for (const char* role :
         {"shared", "shared", "exclusive", "exclusive", "narrow", "publisher", "publisher"}) {
      start(clients_.emplace_back(Client{role, new_host(), nullptr}));
    }
  }

  bool run() {
    if (!resumes_after(now_ms())) {
      print_logs();
      throw std::runtime_error("no events flowed at the start");
    }
    if (settings_.plant_loss) plant_loss();
    bool flows = true;
    for (int i = 1; i <= settings_.faults && flows; ++i) flows = inject_and_heal(i);
    const auto has_enough = [&] { return confirmed_so_far() >= settings_.events; };
    std::ignore =
        flows && rig::eventually(has_enough, 1s * (60 + settings_.events / events_a_second));
    return finish();
  }

 private:
  struct Client {
    std::string role;
    Host host;
    std::unique_ptr<rig::Process> process;
  };

  Host new_host() { return network_ ? network_->add_host() : Host(); }

  std::vector<rig::ServerSettings> server_settings() {
    auto members = rig::NatsCluster::on_loopback("");
    for (rig::ServerSettings& member : members) {
      const Host& host = server_hosts_.emplace_back(new_host());
      member.host = host.address;
      member.launcher = host.launcher;
    }
    return members;
  }

  void start(Client& client) {
    const bool publishes = client.role == "publisher";
    auto& files = publishes
                      ? evidence_.publisher_files
                      : std::ranges::find(evidence_.names, client.role, &NameJournals::name)->files;
    rig::Command command{.arguments = client.host.launcher,
                         .output_file = scratch_.path(client.role + std::to_string(files.size()))};
    command.arguments.insert(
        command.arguments.end(),
        {std::filesystem::canonical("/proc/self/exe"), client.role, cluster_.address(),
         std::to_string(files.size()), std::to_string(events_a_second)});
    files.push_back(command.output_file);
    client.process = std::make_unique<rig::Process>(command);
  }

  std::size_t pick(std::size_t count) { return random_() % count; }

  // The leader of the cluster, the stream or a consumer as often as not.
  std::pair<std::size_t, std::string> pick_server() {
    const std::array<std::pair<const char*, const char*>, 3> leaders{
        {{"STREAM.INFO.busway_events", "the stream's leader"},
         {"CONSUMER.INFO.busway_events.shared", "a consumer's leader"},
         {"STREAM.INFO.busway_state", "the state's leader"}}};
    const std::size_t any = pick(servers);
    if (const std::size_t which = pick(5); which < leaders.size()) {
      const std::string info = test::PlainClient(cluster_[any].host_and_port())
                                   .ask(std::string("$JS.API.") + leaders.at(which).first);
      constexpr std::string_view key = R"("leader":"n)";
      if (const std::size_t found = info.find(key); found != std::string::npos) {
        return {info.at(found + key.size()) - '0', leaders.at(which).second};
      }
    }
    return {any, "a server"};
  }

  Fault strike_server() {
    const auto [index, what] = pick_server();
    rig::NatsServer& server = cluster_[index];
    const Host& host = server_hosts_[index];
    switch (pick(network_ ? 5 : 3)) {
      case 0: server.kill(); return {"kill " + what, [&] { server.start(); }};
      case 1: server.stop(); return {"restart " + what, [&] { server.start(); }};
      case 2: server.signal(SIGSTOP); return {"pause " + what, [&] { server.signal(SIGCONT); }};
      case 3: Network::cut_off(host); return {"isolate " + what, [&] { Network::reconnect(host); }};
      default:
        Network::cut_off(host, {server_hosts_[(index + 1) % servers].address,
                                server_hosts_[(index + 2) % servers].address});
        return {"part " + what + " from its peers", [&] { Network::reconnect(host); }};
    }
  }

  Fault strike_client() {
    Client& client = clients_[pick(clients_.size())];
    const std::string what = "a client (" + client.role + ")";
    switch (pick(network_ ? 3 : 2)) {
      case 0: client.process->kill(); return {"kill " + what, [&] { start(client); }};
      case 1:
        client.process->signal(SIGSTOP);
        return {"pause " + what, [&] { client.process->signal(SIGCONT); }};
      default:
        Network::cut_off(client.host);
        return {"isolate " + what, [&] { Network::reconnect(client.host); }};
    }
  }

  Fault strike() {
    const std::size_t roll = pick(20);
    if (roll < 11) return strike_server();
    if (roll < 17) return strike_client();
    if (roll < 19) {
      const Fault server = strike_server();
      const Fault client = strike_client();
      return {server.description + ", and " + client.description, [=] {
                server.heal();
                client.heal();
              }};
    }
    for (std::size_t i = 0; i < servers; ++i) cluster_[i].kill();
    return {"kill every server", [&] {
              for (std::size_t i = 0; i < servers; ++i) cluster_[i].start();
            }};
  }

  bool inject_and_heal(int number) {
    const Fault fault = strike();
    const std::chrono::milliseconds length(
        100 + pick(std::size_t(settings_.longest_fault_seconds) * 1000));
    std::this_thread::sleep_for(length);
    fault.heal();
    const std::int64_t healed_at =
        evidence_.heals.emplace_back(Heal{fault.description, now_ms()}).at_ms;
    const bool resumed = resumes_after(healed_at);
    fmt::print("{:3}  {} for {} ms; {} after {} ms\n", number, fault.description, length.count(),
               resumed ? "flowing" : "STILL STALLED", now_ms() - healed_at);
    std::ignore = std::fflush(stdout);
    std::this_thread::sleep_for(1ms * pick(1000));
    return resumed;
  }

  bool resumes_after(std::int64_t moment) {
    return std::ranges::all_of(evidence_.names, [&](const NameJournals& name) {
      return rig::eventually(
          [&] {
            std::this_thread::sleep_for(20ms);
            return std::ranges::any_of(name.files, [&](const std::string& file) {
              return last_entry(file, 'T').second >= moment;
            });
          },
          45s);
    });
  }

  // Purges events that a stopped subscriber is owed.
  void plant_loss() {
    Client& narrow = *std::ranges::find(clients_, "narrow", &Client::role);
    narrow.process->kill();
    const std::uint64_t before = confirmed_so_far();
    std::ignore = rig::eventually([&] { return confirmed_so_far() > before + 2000; });
    test::PlainClient plain(cluster_[0].host_and_port());
    plain.api().discard_through(test::events_stream,
                                plain.api().stream(test::events_stream).last - 1);
    start(narrow);
  }

  [[nodiscard]] std::uint64_t confirmed_so_far() const {
    std::uint64_t count = 0;
    for (const std::string& file : evidence_.publisher_files) count += last_entry(file, 'C').first;
    return count;
  }

  bool finish() {
    int crashed = 0;
    for (Client& client : clients_) {
      if (!client.process->running()) {
        ++crashed;
        fmt::print("a client ({}) ended by itself: {}\n", client.role, client.process->errors());
      }
      if (client.role == "publisher") client.process->kill();
    }
    Admin admin(cluster_.address(), client_options());
    const std::size_t dead_letters = open(cluster_.address(), client_options())->redrive();
    std::ignore = rig::eventually(
        [&] {
          std::this_thread::sleep_for(250ms);
          return std::ranges::all_of(admin.names(),
                                     [](const NameStatus& name) { return name.backlog == 0; });
        },
        90s);
    const StreamStatus stream = admin.streams().at(0);
    const Verdict verdict = check(evidence_);
    const bool passed = verdict.lost + verdict.invented + crashed == 0 &&
                        verdict.confirmed >= settings_.events &&
                        verdict.slowest_resume_ms <= longest_resume_ms;
    if (!passed) print_logs();
    fmt::print(
        "\nseed {}, {} faults, {} events confirmed, {} of {} frames trimmed, {} dead letters\n"
        "longest stall {} ms; slowest to resume {} ms, after: {}\n"
        "{}: {} lost, {} invented, {} duplicated {}\n",
        settings_.seed, evidence_.heals.size(), verdict.confirmed,
        stream.last_sequence - stream.messages, stream.last_sequence, dead_letters,
        verdict.longest_stall_ms, verdict.slowest_resume_ms, verdict.slowest_resume_after,
        passed ? "PASSED" : "FAILED", verdict.lost, verdict.invented, verdict.duplicated,
        verdict.first_loss);
    return passed;
  }

  void print_logs() {
    const auto tail = [](const std::string& log) {
      return log.substr(log.size() - std::min<std::size_t>(log.size(), 4000));
    };
    for (const Client& client : clients_)
      fmt::print(stderr, "--- {}\n{}", client.role, tail(client.process->errors()));
    for (std::size_t i = 0; i < servers; ++i)
      fmt::print(stderr, "--- n{}\n{}", i, tail(cluster_[i].log()));
  }

  const StormSettings settings_;
  std::mt19937_64 random_;
  std::optional<Network> network_;
  const rig::Scratch scratch_;
  std::vector<Host> server_hosts_;
  rig::NatsCluster cluster_;
  Evidence evidence_;
  std::deque<Client> clients_;
};

}  // namespace

bool run_storm(const StormSettings& settings) { return Storm(settings).run(); }

}  // namespace busway::chaos
