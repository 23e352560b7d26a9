#include "tests/chaos/clients.h"

#include <fmt/format.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include <busway/busway.h>

#include "tests/support/scratch.h"

namespace busway::chaos {
namespace {

using namespace std::chrono_literals;

// No run is this long. It ends a client whose parent has died.
constexpr std::chrono::seconds lifetime = 4h;

void write_journal(std::string_view lines) {
  if (write(STDOUT_FILENO, lines.data(), lines.size()) != std::ssize(lines)) std::abort();
}

Event make_event(std::uint64_t publisher, std::uint64_t number) {
  // Members copy these fields into their journals.
  return Event({.type = fmt::format("chaos.{}", channel_of(number)),
                .source = fmt::format("{} {}", publisher, number),
                .subject = std::to_string(checksum_of(publisher, number)),
                .summary = std::to_string(now_ms())},
               Bytes{.data = std::string(100, 'x')});
}

// `send` gets the events of each batch, and the number of the first.
template <class Function>
void send_batches(const ClientSettings& settings, std::uint64_t size, Function send) {
  const auto pause = std::chrono::microseconds(1s) * size / settings.events_a_second;
  const auto end = std::chrono::steady_clock::now() + lifetime;
  for (std::uint64_t first = 0; std::chrono::steady_clock::now() < end; first += size) {
    const auto next_at = std::chrono::steady_clock::now() + pause;
    std::vector<Event> events;
    events.reserve(size);
    for (std::uint64_t i = 0; i < size; ++i)
      events.push_back(make_event(settings.number, first + i));
    try {
      send(events, first);
      write_journal(fmt::format("C {} {}\n", first, size));
    } catch (const PublishError& error) {
      fmt::print(stderr, "{} {}\n", now_ms(), error.what());
    }
    std::this_thread::sleep_until(next_at);
  }
}

void run_publisher(const ClientSettings& settings) {
  const auto bus = open(settings.address, client_options());
  send_batches(settings, 100, [&](const std::vector<Event>& events, std::uint64_t first) {
    write_journal(fmt::format("S {} {}\n", first, events.size()));
    if (first / events.size() % 2 == 0) {
      bus->publish(events);
    } else {
      for (const Event& event : events) bus->publish_async(event);
      bus->flush();
    }
  });
}

void run_scheduler(const ClientSettings& settings) {
  const auto bus = open(settings.address, client_options());
  send_batches(settings, 5, [&](const std::vector<Event>& events, std::uint64_t first) {
    const std::chrono::milliseconds delay(200 + checksum_of(settings.number, first) * 5);
    write_journal(fmt::format("L {} {} {}\n", first, events.size(), now_ms() + delay.count()));
    bus->publish_after(settings.variant == "early" ? delay / 2 : delay, events);
  });
}

// The journal has the call before Busway learns how it ended.
void record_call(std::span<const Event> events, const Delivery& delivery, bool succeeds) {
  std::string lines = fmt::format("B {} {} {}\n", now_ns(), delivery.fencing_token, gettid());
  std::int64_t newest = 0;
  for (const Event& event : events) {
    lines += fmt::format("{} {} {} {}\n", succeeds ? 'R' : 'F', event.source(),
                         event.type().substr(6), event.subject());
    newest = std::max<std::int64_t>(newest, std::stoll(std::string(event.summary())));
  }
  if (succeeds) lines += fmt::format("T {} {}\n", now_ms(), newest);
  write_journal(lines);
}

void handle_keyed(const Event& event, const Delivery& delivery) {
  const std::uint64_t number = id_of(event).second;
  // The periods are primes, so that every key has its turn. A wait of over a second parks the key.
  const bool fails_briefly = number % 499 == 498 && delivery.attempt == 1;
  const bool fails_for_long =
      number % 2003 == 2002 && std::cmp_less_equal(delivery.attempt, 1 + number % 3);
  record_call({&event, 1}, delivery, !fails_briefly && !fails_for_long);
  if (fails_for_long) throw RetryAfter(1500ms);
  if (fails_briefly) throw std::runtime_error("a planned failure");
  // So that a fault often finds the member with work that it has not started.
  if (number % 11 == 0) std::this_thread::sleep_for(1ms);
}

Subscription join_group(Bus& bus, const ClientSettings& settings) {
  SubscribeOptions options{.name = settings.role,
                           .channels = {settings.role == "narrow" ? "chaos.0" : "chaos.*"},
                           .exclusive = settings.role == "exclusive"};
  // A consumer with several filters is the kind that trimming by channel could move too far.
  if (settings.role == "narrow") options.channels.emplace_back("unused");
  if (settings.role == "unordered") options.order = Order::none;
  if (settings.role != "keyed") {
    return bus.subscribe(options,
                         on_batch([](std::span<const Event> events, const Delivery& delivery) {
                           record_call(events, delivery, true);
                         }));
  }
  options.workers = 2;
  options.key = [](const Event& event) { return std::to_string(std::apply(key_of, id_of(event))); };
  // With a key for each event, the next events overtake every one that is parked.
  if (settings.variant == "misorder") {
    options.key = [](const Event& event) { return std::string(event.source()); };
  }
  if (settings.variant == "no-parking") options.parked_bytes = 0;
  return bus.subscribe(options, on({}, handle_keyed));
}

void run_member(const ClientSettings& settings) {
  sigset_t stop_signal;
  sigemptyset(&stop_signal);
  sigaddset(&stop_signal, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &stop_signal, nullptr);
  const auto bus = open(settings.address, client_options());
  const Subscription subscription = join_group(*bus, settings);
  const timespec timeout{lifetime.count(), 0};
  // Being stopped and continued interrupts the wait.
  while (sigtimedwait(&stop_signal, nullptr, &timeout) < 0 && errno == EINTR) {
  }
}

}  // namespace

BusOptions client_options() {
  const std::string key = rig::environment("BUSWAY_ENCRYPTION_KEYS");
  return {.logger = [](LogLevel,
                       std::string_view line) { fmt::print(stderr, "{} {}\n", now_ms(), line); },
          .jetstream = {.connect_timeout = 5min, .stream_bytes = 128 * mebibyte},
          .compress = !key.empty(),
          .encryption_keys = key.empty() ? std::vector<std::string>() : std::vector{key}};
}

EventId id_of(const Event& event) {
  const std::string source(event.source());
  return {std::stoull(source), std::stoull(source.substr(source.find(' ')))};
}

void run_client(const ClientSettings& settings) {
  if (settings.role == "publisher") {
    run_publisher(settings);
  } else if (settings.role == "scheduler") {
    run_scheduler(settings);
  } else {
    run_member(settings);
  }
}

}  // namespace busway::chaos
