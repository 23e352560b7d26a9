// Pays out to accounts, each in order. While an account is locked, only its own payouts wait. A
// file named ACCOUNT.locked stands in for the bank's lock.
//
//   payouts nats://localhost:4222

#include <csignal>
#include <filesystem>
#include <iostream>
#include <string>

#include <busway/busway.h>
#include <busway/describe.h>

namespace {

struct Payout {
  std::int64_t cents = 0;
};
BOOST_DESCRIBE_STRUCT(Payout, (), (cents))

void pay(const busway::Event& event, const Payout& payout) {
  const std::string account(event.subject());
  if (payout.cents <= 0) throw busway::Reject("the amount must be positive");
  if (std::filesystem::exists(account + ".locked"))
    throw busway::RetryAfter(std::chrono::hours(1), "the account is locked");
  std::cout << "paid " << payout.cents << " to " << account << '\n' << std::flush;
}

}  // namespace

int main(int argc, char** argv) try {
  // The signals are blocked before the bus starts its threads, so that only `sigwait` gets them.
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGINT);
  sigaddset(&signals, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);

  const auto bus = busway::open(argc > 1 ? argv[1] : "file://./bus");
  const auto member = bus->subscribe<Payout>(
      {.name = "payouts",
       .channels = {"payout.due"},
       .key = [](const busway::Event& event) { return std::string(event.subject()); }},
      pay);
  int signal = 0;
  sigwait(&signals, &signal);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
