// Each of these must fail to compile, with the message that says why. Without a case it compiles.

#include <future>
#include <system_error>

#include <busway/broker.h>

void subscribe_to([[maybe_unused]] busway::Bus& bus) {
  using busway::Event;
#ifdef HANDLER
  std::ignore = bus.subscribe({}, [](const Event&) { return std::error_code(); });
#elifdef BATCH
  busway::on_batch([](std::span<const Event>) { return std::future<void>(); });
#elifdef SINK
  const busway::Sink sink([](const Event&, std::string_view) { return false; });
#elifdef LISTENER
  bus.on_dead_letter([](const busway::DeadLetter&) { return 1; });
#else
  std::ignore = bus.subscribe({}, [](const Event&) {});
#endif
}
