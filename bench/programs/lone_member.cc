// Publishes orders to a group of one member in this same process, and prints the rate or the median
// latency. `./dev bench` builds it against the released library too.
//
// Usage: busway-bench-lone ADDRESS EVENTS EVENTS_PER_SECOND (0 for as many as possible)

#include <sys/prctl.h>

#include <algorithm>
#include <span>
#include <thread>

#include <busway/busway.h>

#include "../orders.h"

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape)
  using namespace std::chrono_literals;
  using busway::bench::Orders;
  using Clock = std::chrono::steady_clock;
  const std::span arguments(argv, argc);
  if (arguments.size() != 4) return 2;
  const std::int64_t events = std::stoll(arguments[2]);
  const std::int64_t rate = std::stoll(arguments[3]);
  prctl(PR_SET_TIMERSLACK, 1);

  Orders orders;
  std::vector<std::uint32_t> counts(10'000);
  std::int64_t in_order = 0;
  std::vector<Clock::time_point> arrivals;
  const auto bus = busway::open(arguments[1]);
  const auto subscription = bus->subscribe({.name = "ledger"}, [&](const busway::Event& event) {
    in_order += Orders::count_in(event) == ++counts.at(Orders::account_of(event)) ? 1 : 0;
    if (rate > 0) arrivals.push_back(Clock::now());
  });
  const auto start = Clock::now();
  const auto due = [&](std::int64_t i) { return start + 20ms + i * 1'000'000'000ns / rate; };
  for (std::int64_t i = 0; i < events; ++i) {
    if (rate > 0) std::this_thread::sleep_until(due(i));
    orders.next(
        [&](const auto& envelope, const auto& payload) { bus->publish_async(envelope, payload); });
  }
  bus->flush();
  bus->wait_idle(5min);
  const std::chrono::duration<double> elapsed = Clock::now() - start;
  bus->close();
  if (in_order != events) return 1;
  std::vector<double> microseconds;
  microseconds.reserve(arrivals.size());
  for (const auto arrival : arrivals)
    microseconds.push_back(double((arrival - due(std::ssize(microseconds))) / 1ns) / 1000);
  std::ranges::sort(microseconds);
  fmt::print("{}\n",
             rate > 0 ? microseconds[microseconds.size() / 2] : double(events) / elapsed.count());
}
