#include "tests/chaos/testbed.h"

#include <fmt/format.h>

#include <csignal>
#include <fstream>
#include <sstream>

#include <busway/busway.h>

#include "tests/chaos/checker.h"
#include "tests/chaos/clients.h"
#include "tests/support/waiting.h"

namespace busway::chaos {
namespace {

using namespace std::chrono_literals;

constexpr std::int64_t longest_resume_ms = 15'000;
constexpr int scheduled_events_a_second = 50;

// The first two numbers on the journal's last whole line of that kind, or zeros.
std::pair<std::int64_t, std::int64_t> last_entry(const std::string& path, char kind) {
  std::ifstream file(path, std::ios::ate);
  file.seekg(std::max<std::streamoff>(std::streamoff(file.tellg()) - 512, 0));
  std::pair<std::int64_t, std::int64_t> entry;
  for (std::string line; std::getline(file, line) && !file.eof();) {
    if (line.starts_with(kind)) std::istringstream(line.substr(1)) >> entry.first >> entry.second;
  }
  return entry;
}

}  // namespace

Testbed::Testbed(const StormSettings& settings)
    : settings_(settings),
      network_(settings.namespaces ? std::make_optional<Network>() : std::nullopt),
      cluster_(server_settings()) {
  if (!settings.keep_in.empty()) std::filesystem::create_directories(settings.keep_in);
  history_.groups = {{.name = "keyed"},
                     {.name = "unordered", .ordered = false},
                     {.name = "exclusive"},
                     {.name = "narrow", .only_channel_0 = true}};
  for (const char* role : {"keyed", "keyed", "keyed", "unordered", "unordered", "exclusive",
                           "exclusive", "narrow", "publisher", "publisher", "scheduler"}) {
    clients_.push_back({role, settings.client_variant, new_host()});
  }
}

std::vector<rig::ServerSettings> Testbed::server_settings() {
  auto servers = rig::NatsCluster::on_loopback("");
  for (rig::ServerSettings& server : servers) {
    const Host& host = server_hosts_.emplace_back(new_host());
    server.host = host.address;
    server.launcher = host.launcher;
  }
  return servers;
}

GroupJournals& Testbed::group(std::string_view name) {
  return *std::ranges::find(history_.groups, name, &GroupJournals::name);
}

Testbed::Client& Testbed::client(std::string_view role) {
  return *std::ranges::find(clients_, role, &Client::role);
}

Admin Testbed::admin() const { return Admin(cluster_.address(), client_options()); }

void Testbed::start(Client& client) {
  kill(client);
  auto& files = client.publishes() ? history_.publisher_files : group(client.role).files;
  const std::string number = std::to_string(files.size());
  const std::string name = client.role + number;
  client.journal = settings_.keep_in.empty() ? scratch_.path(name) : settings_.keep_in + '/' + name;
  std::filesystem::remove(client.journal);
  files.push_back(client.journal);

  const int rate =
      client.role == "scheduler" ? scheduled_events_a_second : settings_.events_a_second;
  rig::Command command{.arguments = client.host.launcher, .output_file = client.journal};
  command.arguments.insert(
      command.arguments.end(),
      {std::filesystem::canonical(client.program.empty() ? "/proc/self/exe" : client.program),
       client.role, cluster_.address(), number, std::to_string(rate), client.variant});
  client.process = std::make_unique<rig::Process>(command);
}

void Testbed::kill(Client& client) {
  if (!client.process) return;
  if (!client.process->running()) report_crash(client);
  discard_process(client);
}

void Testbed::stop(Client& client) {
  if (client.publishes() || !client.program.empty() || !client.process->running()) {
    kill(client);
    return;
  }
  client.process->signal(SIGTERM);
  // A process that has only just started has not blocked the signal yet.
  if (const int status = client.process->wait(); status != 0 && status != 128 + SIGTERM)
    report_crash(client);
  discard_process(client);
}

void Testbed::discard_process(Client& client) const {
  if (!settings_.keep_in.empty())
    std::ofstream(client.journal + ".log") << client.process->errors();
  client.process.reset();
}

void Testbed::report_crash(const Client& client) {
  ++crashes_;
  fmt::print("a client ({}) ended with status {}: {}\n", client.role, client.process->wait(),
             client.process->errors());
}

bool Testbed::has_handled_since(const std::string& journal, std::int64_t moment_ms) {
  return last_entry(journal, 'T').second >= moment_ms;
}

bool Testbed::flows_after(std::int64_t moment_ms) {
  return std::ranges::all_of(history_.groups, [&](const GroupJournals& group) {
    const auto flows = [&] {
      std::this_thread::sleep_for(20ms);
      return std::ranges::any_of(clients_, [&](const Client& client) {
        return client.role == group.name && has_handled_since(client.journal, moment_ms);
      });
    };
    if (rig::eventually(flows, 45s)) return true;
    fmt::print("the group {} handles no new event\n", group.name);
    return false;
  });
}

std::uint64_t Testbed::confirmed_so_far() const {
  std::uint64_t count = 0;
  for (const std::string& file : history_.publisher_files) count += last_entry(file, 'C').first;
  return count;
}

void Testbed::catch_up() const {
  Admin status = admin();
  const auto has_caught_up = [&] {
    std::this_thread::sleep_for(250ms);
    return status.scheduled_count() == 0 &&
           std::ranges::all_of(status.names(),
                               [](const NameStatus& group) { return group.backlog == 0; });
  };
  if (!rig::eventually(has_caught_up, 90s)) fmt::print("the groups did not catch up\n");
}

// No handler gives up, but an event that is in a handler at several kills looks like their cause.
std::size_t Testbed::redrive_dead_letters() {
  const auto bus = open(cluster_.address(), client_options());
  for (const DeadLetter& letter : bus->dead_letters()) {
    fmt::print("dead letter of {}: {}\n", letter.subscriber, letter.reason);
    if (letter.event) group(letter.subscriber).dead_letters.insert(id_of(*letter.event));
  }
  return bus->redrive();
}

bool Testbed::finish(bool went_as_planned) {
  for (Client& client : clients_) {
    if (client.publishes()) kill(client);
  }
  catch_up();
  const std::size_t dead_letters = redrive_dead_letters();
  if (dead_letters > 0) catch_up();
  const std::vector<StreamStatus> streams = admin().streams();
  const auto parked = std::ranges::find(streams, "busway_parked", &StreamStatus::name);
  const StreamStatus& events = streams.at(0);

  const Verdict verdict = check(history_);
  const bool is_sound = went_as_planned && verdict.violations() == 0 &&
                        verdict.slowest_resume_ms <= longest_resume_ms;
  if (!is_sound) print_logs();
  for (Client& client : clients_) kill(client);
  const bool passed = is_sound && crashes_ == 0;
  fmt::print("\nseed {}, {} faults, {} events confirmed, {} of them scheduled\n", settings_.seed,
             history_.fault_ends.size(), verdict.confirmed, verdict.scheduled);
  fmt::print(
      "{} of {} frames trimmed, {} failed attempts, {} writes to the parked stream, {} dead "
      "letters\n",
      events.last_sequence - events.messages, events.last_sequence, verdict.failed_attempts,
      parked == streams.end() ? 0 : parked->last_sequence, dead_letters);
  fmt::print("{} duplicated, {} calls overlapped after a freeze, {} crashes\n", verdict.duplicated,
             verdict.overlapping, crashes_);
  fmt::print("longest stall {} ms; slowest to resume {} ms, after: {}\n", verdict.longest_stall_ms,
             verdict.slowest_resume_ms, verdict.slowest_resume_after);
  for (const std::string& example : verdict.examples) fmt::print("{}\n", example);
  fmt::print("{}: {} lost, {} invented, {} misordered, {} unfenced, {} early\n",
             passed ? "PASSED" : "FAILED", verdict.lost, verdict.invented, verdict.misordered,
             verdict.unfenced, verdict.early);
  return passed;
}

void Testbed::print_logs() {
  const auto tail = [](const std::string& log) {
    return log.substr(log.size() - std::min<std::size_t>(log.size(), 4000));
  };
  for (const Client& client : clients_) {
    if (client.process)
      fmt::print(stderr, "--- {}\n{}", client.role, tail(client.process->errors()));
  }
  for (std::size_t i = 0; i < server_count; ++i)
    fmt::print(stderr, "--- n{}\n{}", i, tail(cluster_[i].log()));
}

}  // namespace busway::chaos
