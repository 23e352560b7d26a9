#include <busway/busway.h>

#include "base/text.h"
#include "base/time_text.h"
#include "cli/backends/event_source.h"
#include "cli/commands/bus_commands.h"
#include "cli/common/usage_error.h"

namespace busway::cli {
namespace {

Start::Point start_of(const SubArguments& arguments) {
  const std::string_view from = arguments.from;
  if (arguments.from_start) return Start::Oldest{};
  if (from.empty()) return {};
  if (from == "now") return Start::Now{};
  if (const auto time = try_parse_time(from)) return *time;
  if (const auto sequence = parse_number<std::uint64_t>(from)) return Start::Sequence{*sequence};
  throw UsageError(
      "--from takes now, a sequence, or with --nats a time such as 2026-06-01T12:00:00Z");
}

// An in-process bus checks the options as any other does, so a mistake is reported without a
// server.
void check_subscribe_options(const SubscribeOptions& options) {
  const auto bus = open("inproc://", {.logger = {}});
  check_usage([&] { std::ignore = bus->subscribe(options, [](const Event&) {}); });
}

}  // namespace

void sub(const Target& target, const SubArguments& arguments) {
  SubscribeOptions options{.name = arguments.group,
                           .channels = arguments.channels,
                           .tenant = arguments.tenant,
                           .start = start_of(arguments),
                           .retry = {.max_attempts = 0},
                           .exclusive = arguments.exclusive,
                           .stop_after = arguments.count};
  if (!arguments.order.empty())
    options.order = arguments.order == "none" ? Order::none : Order::by_key;
  // A pull subscription may have durable channels, which no bus takes.
  if (options.name.empty() || target.server.empty() || !target.is_service())
    check_subscribe_options(options);
  const auto source = open_event_source(target, std::move(options), arguments.join);
  // Until here, a signal ends the program at once, even while it waits for a server.
  const StopSignals signals;
  const std::uint64_t printed = source->print_events(signals);
  if (printed < arguments.count.value_or(0) && signals.received())
    throw std::runtime_error("stopped before --count was reached");
}

}  // namespace busway::cli
