#include <fmt/format.h>

#include <atomic>
#include <exception>
#include <thread>

#include <busway/admin.h>
#include <busway/busway.h>

#include "base/pattern.h"
#include "base/text.h"
#include "base/time_text.h"
#include "bus/delivery/subscriber_config.h"
#include "bus/event/event_json.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "cli/stop_signals.h"

namespace busway::cli {
namespace {

using namespace std::chrono_literals;

Start::Point start_of(const SubArguments& arguments) {
  const std::string_view from = arguments.from;
  if (arguments.from_start) return Start::Oldest{};
  if (from.empty()) return {};
  if (from == "now") return Start::Now{};
  if (const auto time = try_parse_time(from)) return *time;
  if (const auto sequence = parse_number<std::uint64_t>(from)) return Start::Sequence{*sequence};
  throw WrongCall("--from takes now, a sequence, or a time such as 2026-06-01T12:00:00Z");
}

// A name that exists may be a program's, and whatever this command prints is taken from it.
void adapt_to_existing_name(const Target& target, const SubArguments& arguments,
                            SubscribeOptions& options) {
  Admin admin(target.address(), target.options());
  const std::vector<std::string> owed = admin.channels_of(arguments.name);
  if (owed.empty()) return;
  const std::string name = quote(arguments.name);
  if (!arguments.join && !arguments.exclusive && admin.is_running(arguments.name)) {
    throw std::runtime_error(fmt::format(
        "{} is running, and would never get the events that this command prints; leave out --name "
        "to watch without taking any, or add --join to share its work",
        name));
  }
  if (!arguments.from.empty() && arguments.from != "now") {
    throw std::runtime_error(fmt::format(
        "{} exists, and can only resume where it stopped; leave out --from to resume it, or --name "
        "to read from there",
        name));
  }
  if (arguments.from_start || arguments.from == "now") {
    fmt::print(stderr, "warning: {} exists and resumes where it stopped, so {} has no effect\n",
               name, arguments.from_start ? "--from-start" : "--from");
  }
  if (options.channels.empty()) options.channels = owed;
  for (const std::string& channel : options.channels) {
    if (std::ranges::any_of(owed, [&](const auto& known) { return covers(known, channel); }))
      continue;
    fmt::print(stderr,
               "warning: {} is owed {} from now on; busway subscribers drop-channel undoes that\n",
               name, quote(channel));
  }
}

// Prints a batch. Events are acknowledged when this returns, so it writes past every buffer.
class Printer {
 public:
  void print(std::span<const Event> events) {
    text_.clear();
    try {
      for (const Event& event : events) {
        append_json_envelope(text_, event);
        text_ += '\n';
      }
    } catch (const Error& unreadable_payload) {
      throw Reject(unreadable_payload.what());
    }
    try {
      if (!failed_) write_out(text_);
    } catch (const std::system_error&) {
      failure_ = std::current_exception();
      failed_ = true;
    }
    if (failed_) throw RetryAfter(1h, "standard output is closed");
  }

  [[nodiscard]] bool failed() const { return failed_; }
  void rethrow_failure() const {
    if (failed_) std::rethrow_exception(failure_);
  }

 private:
  std::string text_;
  std::exception_ptr failure_;
  std::atomic<bool> failed_ = false;
};

}  // namespace

void sub(const Target& target, const SubArguments& arguments) {
  SubscribeOptions options{.name = arguments.name,
                           .channels = arguments.channels,
                           .tenant = arguments.tenant,
                           .start = start_of(arguments),
                           .retry = {.max_attempts = 0},
                           .exclusive = arguments.exclusive,
                           .stop_after = arguments.count};
  Printer printer;
  const Handler handler = on_batch([&](std::span<const Event> events) { printer.print(events); });
  check_call([&] { SubscriberConfig::make(options, {handler}, nullptr); });
  if (!arguments.name.empty()) adapt_to_existing_name(target, arguments, options);
  const auto bus = open(target.address(), target.options());
  const StopSignals signals;
  Subscription subscription = bus->subscribe(std::move(options), handler);
  while (subscription.active() && !printer.failed() && !signals.received()) {
    std::this_thread::sleep_for(10ms);
  }
  subscription.unsubscribe();
  printer.rethrow_failure();
  if (arguments.count && subscription.stats().handled < *arguments.count && signals.received()) {
    throw std::runtime_error("stopped before --count was reached");
  }
}

}  // namespace busway::cli
