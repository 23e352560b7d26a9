#include "tests/chaos/service_storm.h"

#include <fmt/format.h>

#include <csignal>
#include <map>
#include <random>

#include <busway/busway.h>

#include "base/clock.h"
#include "client/service_client.h"
#include "http/server.h"
#include "tests/support/waiting.h"

namespace busway::chaos {
namespace {

using namespace std::chrono_literals;

constexpr int publishers = 2;
constexpr int events_per_request = 20;
constexpr auto request_interval = 40ms;
constexpr const char* endless_ladder = "300ms,1s,1s,1s,1s,1s,1s,1s,1s,1s,1s,1s,1s,1s,1s,1s";

/// How often each ID was seen. Thread-safe.
class Tally {
 public:
  /// Returns how often before.
  int add(std::string_view id) {
    const std::scoped_lock lock(mutex_);
    return counts_[std::string(id)]++;
  }
  [[nodiscard]] bool has(const std::string& id) const {
    const std::scoped_lock lock(mutex_);
    return counts_.contains(id);
  }
  [[nodiscard]] std::uint64_t repeats() const {
    const std::scoped_lock lock(mutex_);
    std::uint64_t repeats = 0;
    for (const auto& [id, count] : counts_) repeats += count - 1;
    return repeats;
  }

 private:
  mutable std::mutex mutex_;
  std::map<std::string, int> counts_;
};

/// Every fifth event fails its first attempt, so that retries are always waiting.
struct Endpoint {
  Endpoint() {
    server.start([this](const http::Request& request, const http::Respond& respond) {
      if (is_down) {
        respond({404});
        return;
      }
      const std::string_view id = request.header("X-Olivares-Event");
      const bool fails = std::hash<std::string_view>()(id) % 5 == 0 && failed.add(id) == 0;
      if (!fails) accepted.add(id);
      respond({fails ? 503 : 200});
    });
  }

  std::atomic<bool> is_down = false;
  Tally accepted;
  Tally failed;
  http::Server server{{"127.0.0.1:0"}};
};

/// A tenant whose log turns over in a second or two, so the backlogs of its dead endpoint and its
/// paused one go through the overflow.
class SmallTenant {
 public:
  static constexpr const char* name = "small";

  explicit SmallTenant(const rig::Deployment& service) : service_(service) {
    rig::json_of(http::Client({service.nodes[0].url(), rig::admin_key})
                     .send({"POST", "/v1/tenants", {}, fmt::format(R"({{"name":"{}"}})", name)}),
                 201);
    dead_.is_down = true;
    subscribe(healthy_, true);
    subscribe(dead_, true);
    paused_id_ = subscribe(paused_, false);
  }

  void publish(const std::stop_token& stop) {
    const std::string payload(6000, 'x');
    for (int request = 0; sleep_until(deadline_after(4 * request_interval), stop); ++request) {
      std::string lines;
      for (int i = 0; i < events_per_request; ++i) {
        lines += fmt::format(R"({{"ID":"small-{}-{}","Type":"small.chaos","Payload":"{}"}})",
                             request, i, payload);
      }
      while (!try_to_publish(lines) && sleep_until(deadline_after(20ms), stop)) {
      }
    }
  }

  /// Whether both backlogs have events in the overflow.
  [[nodiscard]] bool has_overflowed() const {
    const http::Response response = call({"GET", "/v1/status"});
    if (response.status != 200) return false;
    const boost::json::value status = rig::json_of(response);
    return std::ranges::count_if(
               status.at("subscriptions").as_array(), [](const boost::json::value& each) {
                 return each.at("state") != "active" && each.at("overflow_bytes") != 0;
               }) >= 2;
  }

  void repair() {
    dead_.is_down = false;
    rig::json_of(call(
        {"PATCH", rig::module_path + "/subscriptions/" + paused_id_, {}, R"({"enabled":true})"}));
  }

  /// Call these once `publish` has returned.
  [[nodiscard]] std::size_t confirmed() const { return confirmed_.size(); }
  [[nodiscard]] std::uint64_t count_lost() const {
    return std::ranges::count_if(confirmed_, [&](const std::string& id) {
      return !healthy_.accepted.has(id) || !dead_.accepted.has(id) || !paused_.accepted.has(id);
    });
  }
  [[nodiscard]] std::uint64_t refusals() const { return refusals_; }

 private:
  [[nodiscard]] http::Response call(const http::Request& request) const {
    return http::Client({service_.nodes[0].url(), rig::admin_key, name}).send(request);
  }

  std::string subscribe(const Endpoint& endpoint, bool enabled) {
    const std::string body =
        fmt::format(R"({{"endpoint":"{}","enabled":{}}})", endpoint.server.url(), enabled);
    return std::string(
        rig::json_of(call({"POST", rig::module_path + "/subscriptions", {}, body}), 201)
            .at("id")
            .as_string());
  }

  bool try_to_publish(const std::string& lines) {
    try {
      client::ServiceClient service(
          {.url = service_.url(), .key = rig::admin_key, .tenant = name, .timeout = 5s});
      for (const Receipt& receipt : service.publish(lines)) confirmed_.push_back(receipt.id);
      return true;
    } catch (const Error& error) {
      // No subscription reaches its share of the overflow.
      if (std::string_view(error.what()).contains("share of the overflow")) ++refusals_;
      return false;
    }
  }

  const rig::Deployment& service_;
  Endpoint healthy_;
  Endpoint dead_;
  Endpoint paused_;
  std::string paused_id_;
  std::vector<std::string> confirmed_;
  std::uint64_t refusals_ = 0;
};

/// Two processes that share an ordered pull subscription. One is killed at each fault.
class PullConsumers {
 public:
  explicit PullConsumers(const rig::Deployment& service) : service_(service) {
    rig::json_of(http::Client({service.nodes[0].url(), rig::admin_key})
                     .send({"POST",
                            rig::module_path + "/subscriptions",
                            {},
                            R"({"name":"pulled","ordered":true})"}),
                 201);
  }

  /// Starts those that are not running. One ends at once if its node is down.
  void revive() {
    for (std::size_t i = 0; i < processes_.size(); ++i) {
      std::optional<rig::Process>& process = processes_.at(i);
      if (process && process->running()) continue;
      collect();
      read_bytes_.at(i) = 0;
      process.emplace(rig::Command{{rig::busway_program(), "sub", "--name", "pulled", "--server",
                                    service_.nodes[i % service_.nodes.size()].url()},
                                   {"BUSWAY_KEY=" + rig::admin_key}});
    }
  }

  void kill_one() {
    if (std::optional<rig::Process>& process = processes_.at(++kills_ % 2)) process->kill();
    revive();
  }

  /// Adds what they have printed to `printed`.
  void collect() {
    for (std::size_t i = 0; i < processes_.size(); ++i) {
      const std::optional<rig::Process>& process = processes_.at(i);
      const std::string output = process ? process->output() : "";
      std::size_t& read = read_bytes_.at(i);
      for (std::size_t end = 0; (end = output.find('\n', read)) != std::string::npos;
           read = end + 1)
        printed.add(Event::from_json(output.substr(read, end - read)).id());
    }
  }

  Tally printed;

 private:
  const rig::Deployment& service_;
  std::array<std::optional<rig::Process>, 2> processes_;
  std::array<std::size_t, 2> read_bytes_{};
  std::size_t kills_ = 0;
};

bool is_live(std::string_view id) { return id.starts_with("live"); }

class ServiceStorm {
 public:
  ServiceStorm(rig::Mode mode, const StormSettings& settings)
      : settings_(settings),
        random_(settings.seed),
        cluster_(mode == rig::Mode::nats ? std::make_unique<rig::NatsCluster>() : nullptr),
        service_(mode, {{"--retry-ladder", endless_ladder, "--tenant-log-size", "1MiB",
                         "--overflow-factor", "16"},
                        3,
                        cluster_ ? cluster_->address() : ""}) {
    for (const Endpoint& endpoint : endpoints_) {
      rig::json_of(call({"POST",
                         rig::module_path + "/subscriptions",
                         {},
                         fmt::format(R"({{"endpoint":"{}"}})", endpoint.server.url())}),
                   201);
    }
    if (!cluster_) return;
    bus_ = open(cluster_->address(), {.logger = {}});
    subscription_ = bus_->subscribe({.name = "witness"},
                                    [this](const Event& event) { on_bus_.add(event.id()); });
  }

  bool run() {
    {
      std::vector<std::jthread> threads;
      threads.reserve(publishers + 1);
      threads.emplace_back([this](const std::stop_token& stop) { small_.publish(stop); });
      for (int i = 0; i < publishers; ++i)
        threads.emplace_back([this, i](const std::stop_token& stop) { publish(i, stop); });
      pullers_.revive();
      await_progress();
      if (!rig::eventually([&] { return small_.has_overflowed(); }, 60s))
        throw std::runtime_error("nothing moved to the overflow; the service said:\n" +
                                 service_.log());
      for (int fault = 0; fault < settings_.faults; ++fault) {
        if (cluster_ && fault == settings_.faults / 2) service_.nodes.at(--living_).kill();
        inject();
        await_progress();
        pullers_.kill_one();
      }
    }
    small_.repair();
    // The last fault comes while the backlogs are read from the overflow.
    if (settings_.faults > 0) inject();
    if (settings_.plant_loss) confirmed_["planted"] = 1;
    await_deliveries(settings_.plant_loss ? 1s : 60s);
    return report();
  }

 private:
  [[nodiscard]] http::Response call(const http::Request& request) const {
    return http::Client({service_.nodes[0].url(), rig::admin_key}).send(request);
  }

  // As a careful producer would: the same request again, to any node, until it is answered.
  void publish(int publisher, const std::stop_token& stop) {
    for (int request = 0; sleep_until(deadline_after(request_interval), stop); ++request) {
      std::string lines;
      for (int i = 0; i < events_per_request; ++i) {
        lines += fmt::format(
            R"({{"ID":"{0}-{1}-{2}-{3}","Type":"{4}.chaos","Subject":"{5}","Time":"2026-06-01T12:00:00Z"}})"
            "\n",
            i % 2 == 0 ? "live" : "durable", publisher, request, i, i % 2 == 0 ? "live" : "work",
            (request * events_per_request + i) % 500);
      }
      while (!try_to_publish(lines) && sleep_until(deadline_after(20ms), stop)) {
      }
    }
  }

  bool try_to_publish(const std::string& lines) {
    try {
      client::ServiceClient service({.url = service_.url(), .key = rig::admin_key, .timeout = 5s});
      const std::vector<Receipt> receipts = service.publish(lines);
      const std::scoped_lock lock(mutex_);
      for (const Receipt& receipt : receipts)
        confirmed_[receipt.id] = receipt.status == Receipt::Status::conflict ? 0 : receipt.seq;
      latest_ = receipts.back().id;
      return true;
    } catch (const Error&) {
      return false;
    }
  }

  void inject() {
    const auto wait = [&] {
      std::this_thread::sleep_for(1ms * (random_() % (1000 * settings_.longest_fault_seconds)));
    };
    rig::ServiceNode& node =
        service_.nodes.at(random_() % std::min(living_, service_.nodes.size()));
    const auto kind = cluster_ ? random_() % 4 : 0;
    std::this_thread::sleep_for(1ms * (random_() % 300));
    if (kind == 2) {
      kill(node.id(), SIGSTOP);
      wait();
      kill(node.id(), SIGCONT);
    } else if (kind == 3) {
      rig::NatsServer& server = (*cluster_)[random_() % 3];
      server.kill();
      wait();
      server.start();
    } else {
      node.kill();
      if (cluster_) wait();
      node.start();
    }
  }

  // Until an event that is confirmed from now on has reached every endpoint.
  void await_progress() {
    const rig::Stopwatch stopwatch;
    const std::string before = latest();
    std::string fresh;
    const auto has_it = [&](const Endpoint& endpoint) { return endpoint.accepted.has(fresh); };
    const bool has_resumed =
        rig::eventually([&] { return (fresh = latest()) != before; }, 60s) &&
        rig::eventually([&] { return std::ranges::all_of(endpoints_, has_it); }, 60s);
    if (!has_resumed)
      throw std::runtime_error("the service did not resume; it said:\n" + service_.log());
    slowest_resume_ = std::max(slowest_resume_, stopwatch.seconds());
  }

  // A slow host has a longer backlog and less speed, so this waits for as long as deliveries
  // arrive. Counting takes CPU time from the service, so it is not done often.
  void await_deliveries(std::chrono::seconds longest_pause) {
    Deadline give_up_at = deadline_after(longest_pause);
    for (std::uint64_t missing = count_lost(); missing > 0 && Clock::now() < give_up_at;) {
      std::this_thread::sleep_for(200ms);
      pullers_.revive();
      pullers_.collect();
      const std::uint64_t before = std::exchange(missing, count_lost());
      if (missing < before) give_up_at = deadline_after(longest_pause);
    }
  }

  std::string latest() {
    const std::scoped_lock lock(mutex_);
    return latest_;
  }

  [[nodiscard]] std::uint64_t count_lost() const {
    return small_.count_lost() + std::ranges::count_if(confirmed_, [&](const auto& event) {
             const auto lacks = [&](const Endpoint& endpoint) {
               return !endpoint.accepted.has(event.first);
             };
             return std::ranges::any_of(endpoints_, lacks) || !pullers_.printed.has(event.first) ||
                    (bus_ && is_live(event.first) && !on_bus_.has(event.first));
           });
  }

  // Confirmed events that are not where their receipts said, and entries out of line or there
  // twice.
  [[nodiscard]] std::uint64_t count_misplaced() const {
    std::map<std::string, std::uint64_t> log;
    std::uint64_t wrong = 0;
    for (std::uint64_t next = 1;;) {
      const auto page = rig::json_of(
          call({"GET", fmt::format("{}/events?limit=1000&since_seq={}", rig::module_path, next)}));
      for (const boost::json::value& event : page.at("items").as_array()) {
        wrong += log.emplace(event.at("ID").as_string(), next).second &&
                         event.at("Seq").to_number<std::uint64_t>() == next
                     ? 0
                     : 1;
        ++next;
      }
      if (page.at("has_more") == false) break;
    }
    return wrong + std::ranges::count_if(confirmed_, [&](const auto& event) {
             return !log.contains(event.first) || log.at(event.first) != event.second;
           });
  }

  [[nodiscard]] bool report() const {
    std::uint64_t repeated = 0;
    for (const Endpoint& endpoint : endpoints_) repeated += endpoint.accepted.repeats();
    const std::uint64_t lost = count_lost();
    const std::uint64_t misplaced = count_misplaced();
    const bool has_passed = lost + misplaced + small_.refusals() == 0;
    fmt::print(
        "{}: {} lost, {} misplaced in the log, {} refused; {} confirmed and {} more for the small "
        "tenant, {} of {} deliveries repeated, slowest "
        "resume {:.1f} s\n",
        has_passed ? "PASSED" : "FAILED", lost, misplaced, small_.refusals(), confirmed_.size(),
        small_.confirmed(), repeated, confirmed_.size() * endpoints_.size(), slowest_resume_);
    return has_passed;
  }

  const StormSettings& settings_;
  std::mt19937_64 random_;
  std::array<Endpoint, 4> endpoints_;
  std::unique_ptr<rig::NatsCluster> cluster_;
  rig::Deployment service_;
  SmallTenant small_{service_};
  PullConsumers pullers_{service_};
  std::size_t living_ = 3;
  Tally on_bus_;
  std::unique_ptr<Bus> bus_;
  Subscription subscription_;
  std::mutex mutex_;
  /// The Seq of each ID.
  std::map<std::string, std::uint64_t> confirmed_;
  std::string latest_;
  double slowest_resume_ = 0;
};

}  // namespace

bool run_service_storm(rig::Mode mode, const StormSettings& settings) {
  return ServiceStorm(mode, settings).run();
}

}  // namespace busway::chaos
