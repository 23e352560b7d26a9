// Consumer groups with several processes, failing keys, and scheduled events, all on orders.

#include <cmath>
#include <deque>
#include <filesystem>

#include <busway/busway.h>

#include "bench/contenders.h"
#include "bench/own_namespace.h"
#include "bench/scoreboard.h"

namespace busway::bench {
namespace {

using namespace std::chrono_literals;

struct GroupShape {
  int processes = 1;
  std::chrono::microseconds handler_time{};
  /// As busway-bench-member's FAILING.
  int failing = 0;
};

/// The member processes of one run, and a bus to publish on.
class RunningGroup {
 public:
  RunningGroup(const std::string& address, const GroupShape& shape) : bus(open(address)) {
    for (int i = 0; i < shape.processes; ++i) {
      members_.emplace_back(rig::Command{{sibling_program("busway-bench-member"), address,
                                          scratch_.path("scoreboard"), std::to_string(i),
                                          std::to_string(shape.handler_time.count()),
                                          std::to_string(shape.failing)}});
      await([&] { return scoreboard_->subscribed == i + 1; });
    }
  }

  void publish_async(const Envelope& envelope, const Payload& payload) const {
    bus->publish_async(envelope, payload);
  }

  void await_handled(std::int64_t events) const {
    bus->flush();
    await([&] { return scoreboard_->handled() >= events; });
    require_valid_run(scoreboard_->handled() == events && scoreboard_->out_of_order == 0,
                      "events were repeated or out of order");
  }
  static void await(const std::function<bool()>& condition) {
    require_valid_run(rig::eventually(condition, 10min), "the members did not finish");
  }
  [[nodiscard]] std::int64_t handled_by(int member) const {
    return scoreboard_->members.at(member).handled;
  }
  [[nodiscard]] double highest_peak_mebibytes() const {
    std::uint64_t peak = 0;
    for (const rig::Process& member : members_)
      peak = std::max(peak, rig::usage_of(member.id()).peak_bytes);
    return double(peak) / mebibyte;
  }

  const std::unique_ptr<Bus> bus;

 private:
  const rig::Scratch scratch_;
  const std::shared_ptr<Scoreboard> scoreboard_ = Scoreboard::map(scratch_.path("scoreboard"));
  std::deque<rig::Process> members_;
};

template <class Function>
Run with_group(const Address& address, const GroupShape& shape, Function run) {
  return [=] {
    return in_own_namespace(address(), [&](const std::string& own) -> Sample {
      RunningGroup group(own, shape);
      return run(group, own);
    });
  };
}

/// The figure counts the events of the accounts that do not fail.
Run group_rate(const Address& address, const GroupShape& shape, std::int64_t events) {
  return with_group(address, shape, [=](RunningGroup& group, const std::string&) {
    Orders orders;
    std::int64_t healthy = 0;
    const rig::Stopwatch stopwatch;
    for (std::int64_t i = 0; i < events; ++i) {
      orders.next([&](const Envelope& envelope, const Payload& payload) {
        healthy += shape.failing > 0 &&
                           std::stoi(std::string(envelope.subject.substr(5))) % shape.failing == 0
                       ? 0
                       : 1;
        group.publish_async(envelope, payload);
      });
    }
    group.await_handled(healthy);
    return double(healthy) / stopwatch.seconds();
  });
}

/// The figure is an even share, plus the most by which any member's share differs from that.
Run burst_share(const Address& address, int processes, int jobs_each) {
  return with_group(address, {processes, 200ms}, [=](RunningGroup& group, const std::string&) {
    Orders orders;
    for (int i = 0; i < processes * jobs_each; ++i)
      orders.next(std::bind_front(&RunningGroup::publish_async, &group));
    group.await_handled(std::int64_t{processes} * jobs_each);
    std::int64_t difference = 0;
    for (int i = 0; i < processes; ++i)
      difference = std::max(difference, std::abs(group.handled_by(i) - jobs_each));
    return double(jobs_each + difference);
  });
}

Run parked_memory(const Address& address, std::int64_t keys) {
  return with_group(address, {.processes = 2, .failing = 1},
                    [=](RunningGroup& group, const std::string& own) {
                      Orders orders(keys);
                      for (std::int64_t i = 0; i < keys; ++i)
                        orders.next_of(i, std::bind_front(&RunningGroup::publish_async, &group));
                      group.bus->flush();
                      Admin admin(own);
                      RunningGroup::await([&] {
                        std::this_thread::sleep_for(500ms);
                        return std::cmp_equal(admin.names().at(0).parked_keys, keys);
                      });
                      return group.highest_peak_mebibytes();
                    });
}

void schedule_orders(Bus& bus, Orders& orders, std::int64_t count, Time time) {
  std::vector<Event> events;
  for (std::int64_t i = 0; i < count; ++i) {
    orders.next([&](Envelope envelope, const Payload& payload) {
      envelope.time = time;
      events.emplace_back(envelope, payload);
    });
  }
  bus.publish_at(time, events);
}

// The publisher has closed when the last event is due, so the member has read the whole schedule.
Run scheduled_memory(const Address& address, std::int64_t events) {
  return with_group(address, {}, [=](RunningGroup& group, const std::string& own) {
    {
      const auto bus = open(own);
      Orders orders;
      for (std::int64_t i = 0; i < events; i += 1000)
        schedule_orders(*bus, orders, 1000, Time::now().to_chrono() + 24h + 1s * i);
      Orders last;
      schedule_orders(*bus, last, 1, Time::now().to_chrono() + 2s);
    }
    group.bus->close();
    RunningGroup::await([&] { return group.handled_by(0) == 1; });
    return group.highest_peak_mebibytes();
  });
}

/// The 99th percentile of milliseconds from an event's due time to its handler.
Sample scheduled_lateness(const std::string& address, int seconds) {
  const auto bus = open(address);
  std::vector<double> lateness;
  std::atomic<std::int64_t> handled = 0;
  const auto subscription = bus->subscribe({.name = "reminders"}, [&](const Event& event) {
    lateness.push_back(double((Time::now().to_chrono() - event.time().to_chrono()) / 1us) / 1000);
    ++handled;
  });
  Orders orders;
  const auto first = Time::now().to_chrono() + 2s + 1s * seconds;
  for (int i = 0; i < 200 * seconds; ++i) schedule_orders(*bus, orders, 50, first + 5ms * i);
  require_valid_run(Time::now().to_chrono() < first,
                    "scheduling took until the first event was due");
  RunningGroup::await([&] { return handled >= std::int64_t{10'000} * seconds; });
  bus->close();
  require_valid_run(handled == std::int64_t{10'000} * seconds, "events were repeated");
  std::ranges::sort(lateness);
  require_valid_run(lateness.front() >= 0, "an event came early");
  return lateness[lateness.size() * 99 / 100];
}

Run lone_member(const Address& address, const char* program, std::int64_t events, int rate) {
  return [=] {
    const std::string path = sibling_program(program);
    if (!std::filesystem::exists(path))
      throw MissingServer(path + " is missing; ./dev bench builds it");
    return in_own_namespace(address(), [&](const std::string& own) -> Sample {
      const rig::Outcome outcome =
          rig::run({{path, own, std::to_string(events), std::to_string(rate)}});
      require_valid_run(outcome.status == 0,
                        "events were missing or out of order. " + outcome.errors);
      return std::stod(outcome.output);
    });
  };
}

}  // namespace

void add_group_cases(const Settings& settings, Cases& cases) {
  const Address address = settings.server();
  const auto count = [&](double events) { return settings.sized({}, events).events; };
  const auto add = [&](const char* name, const char* unit, Run busway, Contender baseline,
                       double target) {
    cases.push_back({fmt::format("jetstream/groups/{}", name),
                     unit,
                     std::move(busway),
                     {std::move(baseline)},
                     target});
  };
  for (const int rate : {0, 1000}) {
    const std::int64_t events = count(rate == 0 ? 1.5e6 : 2000);
    add(rate == 0 ? "lone" : "lone-latency", rate == 0 ? "events/s" : "µs",
        lone_member(address, "busway-bench-lone", events, rate),
        {"The released Busway", lone_member(address, "busway-bench-lone-released", events, rate)},
        0.95);
  }
  const Run three = group_rate(address, {.processes = 3}, count(1e6));
  add("3-processes", "events/s", three, {"A lone member", group_rate(address, {}, count(1e6))},
      0.5);
  add("3-vs-partitions", "events/s", three,
      {"nats.c, 8 partitions",
       [=, events = count(1e5)] { return run_natsc_partitioned(address(), events, 8); }},
      3);
  add("8-processes-1ms", "events/s", group_rate(address, {8, 1ms}, count(16'000)),
      {"One process", group_rate(address, {1, 1ms}, count(2000))}, 7);
  add("burst-of-200ms", "jobs", burst_share(address, 4, 12), {"An even share", [] { return 12; }},
      0.9);
  add("failing-keys", "events/s", group_rate(address, {.failing = 100}, count(1e6)),
      {"No key fails", group_rate(address, {.failing = -1}, count(1e6))}, 0.5);
  const Contender memory_limit{"The limit", [] { return 128; }};
  add("100k-parked-keys", "MiB",
      parked_memory(address, std::min<std::int64_t>(count(1e5), 100'000)), memory_limit, 1);
  add("1M-scheduled", "MiB", scheduled_memory(address, count(1e6)), memory_limit, 1);
  add(
      "scheduled-p99", "ms",
      [=] {
        return in_own_namespace(address(),
                                [](const std::string& own) { return scheduled_lateness(own, 3); });
      },
      {"The limit", [] { return 100; }}, 1);
}

}  // namespace busway::bench
