// One member of the group "ledger", which runs until it is killed.
//
// Usage: busway-bench-member ADDRESS SCOREBOARD NUMBER HANDLER_MICROSECONDS FAILING
// FAILING is 0 for a member with default options. Otherwise the member sets `key` and retries for
// ever, and fails each account whose number is a multiple of FAILING, or none if that is negative.

#include <span>
#include <thread>

#include <busway/busway.h>

#include "bench/scoreboard.h"

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape)
  using busway::bench::Orders;
  const std::span arguments(argv, argc);
  if (arguments.size() != 6) return 2;
  const auto scoreboard = busway::bench::Scoreboard::map(arguments[2]);
  const std::size_t number = std::stoul(arguments[3]);
  const std::chrono::microseconds handler_time(std::stol(arguments[4]));
  const int failing = std::stoi(arguments[5]);

  busway::SubscribeOptions options{.name = "ledger", .channels = {"order.*"}};
  if (failing != 0) {
    options.key = [](const busway::Event& event) { return std::string(event.subject()); };
    options.retry.max_attempts = 0;
  }
  const auto bus = busway::open(arguments[1]);
  const auto subscription = bus->subscribe(options, [&](const busway::Event& event) {
    if (failing > 0 && Orders::account_of(event) % failing == 0)
      throw std::runtime_error("the account is frozen");
    if (handler_time.count() > 0) std::this_thread::sleep_for(handler_time);
    scoreboard->count(number, event);
  });
  ++scoreboard->subscribed;
  pause();
}
