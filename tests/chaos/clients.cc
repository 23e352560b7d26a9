#include "tests/chaos/clients.h"

#include <fmt/format.h>
#include <unistd.h>

#include <thread>

#include <busway/busway.h>

#include "tests/chaos/journal.h"

namespace busway::chaos {
namespace {

using namespace std::chrono_literals;

constexpr std::uint64_t events_at_a_time = 100;
// No run is this long. It ends a client whose storm has died.
constexpr auto lifetime = 4h;

void write_down(std::string_view lines) {
  if (write(STDOUT_FILENO, lines.data(), lines.size()) != std::ssize(lines)) std::abort();
}

Event make_event(std::uint64_t publisher, std::uint64_t number) {
  // Subscribers copy these fields into their journals.
  return Event({.type = fmt::format("chaos.{}", channel_of(number)),
                .source = fmt::format("{} {}", publisher, number),
                .subject = std::to_string(check_of(publisher, number)),
                .summary = std::to_string(now_ms())},
               Bytes{.data = std::string(100, 'x')});
}

}  // namespace

BusOptions client_options() {
  return {.logger = [](LogLevel,
                       std::string_view line) { fmt::print(stderr, "{} {}\n", now_ms(), line); },
          .jetstream = {.connect_timeout = 5min, .stream_bytes = 128 * mebibyte}};
}

void run_publisher(const std::string& address, std::uint64_t publisher, int events_a_second) {
  const auto bus = open(address, client_options());
  const auto pause = std::chrono::microseconds(1s) * events_at_a_time / events_a_second;
  const auto end = std::chrono::steady_clock::now() + lifetime;
  for (std::uint64_t first = 0; std::chrono::steady_clock::now() < end; first += events_at_a_time) {
    const auto next_at = std::chrono::steady_clock::now() + pause;
    write_down(fmt::format("S {} {}\n", first, events_at_a_time));
    std::vector<Event> events;
    events.reserve(events_at_a_time);
    for (std::uint64_t i = 0; i < events_at_a_time; ++i)
      events.push_back(make_event(publisher, first + i));
    try {
      if (first / events_at_a_time % 2 == 0) {
        bus->publish(events);
      } else {
        for (const Event& event : events) bus->publish_async(event);
        bus->flush();
      }
      write_down(fmt::format("C {} {}\n", first, events_at_a_time));
    } catch (const PublishError& error) {
      fmt::print(stderr, "{} {}\n", now_ms(), error.what());
    }
    std::this_thread::sleep_until(next_at);
  }
}

void run_subscriber(const std::string& address, const std::string& name) {
  const auto bus = open(address, client_options());
  const auto subscription = bus->subscribe(
      {.name = name,
       .channels = {name == "narrow" ? "chaos.0" : "chaos.*"},
       .exclusive = name == "exclusive"},
      on_batch([](std::span<const Event> events) {
        std::string lines;
        std::int64_t newest = 0;
        for (const Event& event : events) {
          lines +=
              fmt::format("R {} {} {}\n", event.source(), event.type().substr(6), event.subject());
          newest = std::max<std::int64_t>(newest, std::stoll(std::string(event.summary())));
        }
        write_down(lines + fmt::format("T {} {}\n", now_ms(), newest));
      }));
  std::this_thread::sleep_for(lifetime);
}

}  // namespace busway::chaos
