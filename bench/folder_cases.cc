// A bus in a folder, on a user's own events.

#include <busway/busway.h>

#include "bench/cases.h"
#include "bench/own_event_runs.h"
#include "bench/service_runs.h"
#include "tests/support/deployment.h"

namespace busway::bench {
namespace {

Sample run_async_in_folder(std::int64_t events) {
  const rig::Scratch scratch;
  return run_orders("file://" + scratch.path(), OrderBook({}), OrderForm::json, events);
}

Sample run_confirmed_in_folder(int threads, std::int64_t events_each) {
  const rig::Scratch scratch;
  const OrderBook book({});
  const auto bus = open("file://" + scratch.path());
  const Subscription ledger = bus->subscribe({.name = "ledger"}, [](const Event&) {});
  const Meter meter;
  in_parallel(threads, [&](int /*thread*/) {
    for (std::int64_t i = 0; i < events_each; ++i)
      bus->publish(book.envelope_at(i), Json{book.at(i).json});
  });
  bus->wait_idle();
  const std::int64_t events = threads * events_each;
  require_valid_run(std::cmp_equal(ledger.stats().handled, events), "events are missing");
  return meter.finish(events);
}

/// A folder with many events, which is filled at the first use.
class FilledFolder {
 public:
  explicit FilledFolder(std::int64_t events) : events_(events) {}

  /// The milliseconds from `open` until a new group has its first event.
  Sample time_opening() {
    fill();
    const rig::Stopwatch stopwatch;
    std::atomic<double> seconds = 0;
    const auto bus = open(address_);
    const Subscription first = bus->subscribe({.name = next_group(), .stop_after = 1},
                                              [&](const Event&) { seconds = stopwatch.seconds(); });
    require_valid_run(rig::eventually([&] { return seconds > 0; }), "nothing was delivered");
    return 1000 * seconds;
  }

  /// The peak MiB of a process that handles every event.
  Sample measure_catching_up() {
    fill();
    Meter meter;
    rig::Process reader({.arguments = {rig::busway_program(), "sub", "--bus", address_, "--name",
                                       next_group(), "--count", std::to_string(events_)},
                         .output_file = "/dev/null"});
    meter.await({&reader});
    return meter.finish(events_).peak_bytes / mebibyte;
  }

 private:
  void fill() {
    if (groups_ > 0) return;
    const OrderBook book({});
    const auto bus = open(address_, {.jetstream = {.stream_bytes = 8192 * mebibyte}});
    for (std::int64_t i = 0; i < events_; ++i)
      bus->publish_async(book.envelope_at(i), Json{book.at(i).json});
    bus->flush();
  }
  std::string next_group() { return "reader-" + std::to_string(++groups_); }

  const std::int64_t events_;
  const rig::Scratch scratch_;
  const std::string address_ = "file://" + scratch_.path();
  int groups_ = 0;
};

}  // namespace

void add_folder_cases(const Settings& settings, Cases& cases) {
  const auto count = [&](double events) { return settings.sized({}, events).events; };
  const Run asynchronous = std::bind_front(run_async_in_folder, count(1e6));
  const Contender sqlite{"SQLite, a commit an event", [events = count(4000)] {
                           return run_sqlite({.events = events, .kind = Posting::Kind::orders});
                         }};
  const Contender valkey{"Valkey, appendfsync always", [events = count(2e5)] {
                           return run_synced_valkey(OrderBook({}), events);
                         }};
  cases.push_back({"file/async/vs-valkey", "events/s", asynchronous, {valkey}, 8});
  cases.push_back({"file/async/vs-sqlite", "events/s", asynchronous, {sqlite}, 100});
  cases.push_back({"file/confirmed/1-thread",
                   "events/s",
                   std::bind_front(run_confirmed_in_folder, 1, count(4000)),
                   {sqlite},
                   0.8});
  cases.push_back({"file/confirmed/64-threads",
                   "events/s",
                   std::bind_front(run_confirmed_in_folder, 64, count(1000)),
                   {sqlite},
                   15});
  const auto filled = std::make_shared<FilledFolder>(count(1e7));
  const auto limit = [](double figure) {
    return Contender{"the limit", [figure] { return Sample(figure); }};
  };
  cases.push_back({"file/10-million/opening",
                   "ms",
                   [filled] { return filled->time_opening(); },
                   {limit(1000)},
                   1});
  cases.push_back({"file/10-million/catching-up",
                   "MiB",
                   [filled] { return filled->measure_catching_up(); },
                   {limit(128)},
                   1});
}

}  // namespace busway::bench
