// Extreme loads, each compared with the closest baseline, and the load that the user gives on the
// command line.

#include <fmt/format.h>

#include "bench/contenders.h"

namespace busway::bench {
namespace {

constexpr Load bytes(std::size_t payload_bytes, int channels = 1) {
  return {.kind = Load::Kind::bytes, .payload_bytes = payload_bytes, .channels = channels};
}

class Binding {
 public:
  Binding(const Settings& settings, Cases& cases, std::string name, Address address)
      : settings_(settings), cases_(cases), name_(std::move(name)), address_(std::move(address)) {}

  void add(const std::string& name, Run busway, std::vector<Contender> baselines) {
    cases_.push_back(
        {fmt::format("{}/{}", name_, name), "events/s", std::move(busway), std::move(baselines)});
  }

  /// Against ZeroMQ in process, and otherwise against nats.c.
  void add_shape(const std::string& name, const Load& shape, double ours, double theirs,
                 const BusOptions& options = {}) {
    const Load load = settings_.sized(shape, theirs);
    add(name, busway_on(address_, settings_.sized(shape, ours), options),
        name_.starts_with("inproc") ? zeromq(load) : std::vector{natsc_on(address_, load)});
  }

  [[nodiscard]] Run run(Sample (*function)(const std::string&, const Load&), const Load& shape,
                        double events) const {
    return [function, address = address_, load = settings_.sized(shape, events)] {
      return function(address(), load);
    };
  }

  /// What each feature costs, against a plain subscriber to the same hundred channels.
  void add_features(double events) {
    constexpr Load shape = bytes(100, 100);
    const Contender plain{"a plain subscriber",
                          busway_on(address_, settings_.sized(shape, events))};
    add("narrow-subscriber", run(run_narrow_subscriber, shape, events), {plain});
    add("keyed-workers", run(run_keyed_workers, shape, events), {plain});
    add("broker", run(run_broker, shape, events), {plain});
    cases_.back().target = 0.5;
  }

 private:
  const Settings& settings_;
  Cases& cases_;
  std::string name_;
  Address address_;
};

void add_inproc_width(const Settings& settings, Cases& cases) {
  Binding inproc(settings, cases, "inproc/width", in_process);
  inproc.add_shape("16-B", bytes(16), 3e6, 5e5);
  inproc.add_shape("1-MB", bytes(1'000'000), 3000, 1000);
  inproc.add_shape("1000-channels", bytes(100, 1000), 2e6, 5e5);
  inproc.add_shape("10000-channels", bytes(100, 10'000), 2e6, 5e5);
  for (const int subscribers : {100, 1000}) {
    const Load shape{.subscribers = subscribers};
    inproc.add(fmt::format("{}-subscribers", subscribers),
               busway_on(in_process, settings.sized(shape, 1e7 / subscribers)),
               go_channels(settings.sized(shape, 4e6 / subscribers)));
  }
  inproc.add_features(2e6);
  inproc.add("dead-letters", inproc.run(run_dead_letters, {}, 5e4),
             {{"a tenth as many", inproc.run(run_dead_letters, {}, 5e3)}});
  for (const bool by_subject : {false, true}) {
    const auto matching = [by_subject, load = settings.sized({}, 1e6)](int triggers) {
      return [=] { return run_matching(triggers, by_subject, load.events); };
    };
    cases.push_back({fmt::format("inproc/10000-triggers/by-{}", by_subject ? "subject" : "type"),
                     "events/s",
                     matching(10'000),
                     {{"10 triggers", matching(10)}},
                     0.5});
  }
}

void add_jetstream_width(const Settings& settings, Cases& cases) {
  const Address address = settings.server();
  Binding jetstream(settings, cases, "jetstream/width", address);
  jetstream.add_shape("16-B", bytes(16), 1e6, 4e4);
  jetstream.add_shape("1-MB", bytes(1'000'000), 200, 200);
  jetstream.add_shape("100-channels", bytes(100, 100), 5e5, 4e4);
  jetstream.add_shape("1000-channels", bytes(100, 1000), 2e5, 4e4);
  jetstream.add_shape("10000-channels", bytes(100, 10'000), 5e4, 4e4);
  cases.back().target = 0.95;
  jetstream.add_shape("10-subscribers", {.subscribers = 10}, 3e5, 2e4);
  jetstream.add_shape("100-subscribers", {.subscribers = 100}, 3e4, 2e3);
  jetstream.add_shape("one-event-a-frame", {}, 4e4, 4e4, {.jetstream = {.events_per_frame = 1}});
  cases.back().target = 0.95;
  jetstream.add_features(5e5);
  jetstream.add(
      "dead-letters", jetstream.run(run_dead_letters, {}, 4000),
      {natsc_on(address, settings.sized({.confirmed = true}, 4000), "nats.c, confirmed")});
}

}  // namespace

void add_width_cases(const Settings& settings, Cases& cases) {
  add_inproc_width(settings, cases);
  add_jetstream_width(settings, cases);
}

void add_custom_cases(const Settings& settings, Cases& cases) {
  const Load& shape = settings.custom.value();
  // About as much work as a million small events to one subscriber.
  const double events = 1e6 / shape.subscribers / (1 + double(shape.payload_bytes) / 500);
  Binding(settings, cases, "inproc", in_process).add_shape("custom", shape, 3 * events, events);
  Binding(settings, cases, "jetstream", settings.server())
      .add_shape("custom", shape, events / 2, std::max(events / 10, 100.0 / shape.subscribers));
}

}  // namespace busway::bench
