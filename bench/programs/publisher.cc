// Connects, prints a line, waits for SIGUSR1, and then publishes one confirmed order at a time. It
// stays connected until it is killed.
//
// Usage: busway-bench-publisher (busway ADDRESS | nats.c ADDRESS STREAM) EVENTS

#include <unistd.h>

#include <csignal>

#include <busway/busway.h>

#include "bench/natsc_client.h"
#include "bench/orders.h"
#include "bus/encoding/encode.h"

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape)
  using namespace busway;
  const std::vector<std::string> arguments(argv, argv + argc);
  if (arguments.size() < 4) return 2;
  sigset_t start{};
  sigaddset(&start, SIGUSR1);
  pthread_sigmask(SIG_BLOCK, &start, nullptr);

  const std::unique_ptr<Bus> bus = arguments[1] == "busway" ? open(arguments[2]) : nullptr;
  std::optional<bench::Client> client;
  if (!bus) client.emplace(arguments[2], arguments[3], bench::Load{.confirmed = true});
  const std::string source = std::to_string(getpid());
  bench::Orders orders(1);
  fmt::print("connected\n");
  std::ignore = std::fflush(stdout);
  int received = 0;
  sigwait(&start, &received);

  for (std::int64_t left = std::stoll(arguments.back()); left > 0; --left) {
    orders.next([&](Envelope envelope, const Payload& payload) {
      envelope.source = source;
      if (!client) {
        bus->publish(envelope, payload);
        return;
      }
      const Event event = encode_event(envelope, payload, Destination::bus);
      client->publish(event.type(), event.id(), event.protobuf());
    });
  }
  pause();
}
