#include "cli/backends/event_source.h"

#include <fmt/format.h>

#include <atomic>
#include <exception>
#include <thread>

#include <busway/admin.h>
#include <busway/busway.h>

#include "base/pattern.h"
#include "base/text.h"
#include "bus/encoding/json_envelope.h"
#include "cli/common/output.h"
#include "cli/common/usage_error.h"
#include "client/pull_connector.h"

namespace busway::cli {
namespace {

using namespace std::chrono_literals;

// A group that exists may belong to an application, which never gets the events that `sub` takes.
// So this refuses or warns of anything surprising, and defaults to the group's own channels.
void adapt_to_existing_group(const Target& target, SubscribeOptions& options, bool join) {
  Admin admin(target.bus_address(), target.bus_options());
  const std::vector<std::string> channels = admin.channels_of(options.name);
  if (channels.empty()) return;
  const std::string group = "the consumer group " + quote(options.name);
  if (!join && !options.exclusive && admin.is_running(options.name)) {
    throw std::runtime_error(fmt::format(
        "{} is running, and would never get the events that this command prints; leave out --name "
        "to watch without taking any, or add --join to share its work",
        group));
  }
  if (std::holds_alternative<Time>(options.start) ||
      std::holds_alternative<Start::Sequence>(options.start)) {
    throw std::runtime_error(fmt::format(
        "{} exists, and can only resume where it stopped; leave out --from to resume it, or --name "
        "to read from there",
        group));
  }
  if (!std::holds_alternative<std::monostate>(options.start)) {
    fmt::print(stderr, "warning: {} exists and resumes where it stopped, so {} has no effect\n",
               group,
               std::holds_alternative<Start::Now>(options.start) ? "--from" : "--from-start");
  }
  if (options.channels.empty()) options.channels = channels;
  for (const std::string& channel : options.channels) {
    if (std::ranges::any_of(channels, [&](const auto& known) { return covers(known, channel); }))
      continue;
    fmt::print(stderr,
               "warning: {} also receives {} from now on; busway subscribers drop-channel undoes "
               "that\n",
               group, quote(channel));
  }
}

// The subscription's events on other channels would become dead letters.
void refuse_narrower_channels(const Target& target, const SubscribeOptions& options) {
  if (options.channels.empty()) return;
  client::ServiceClient service = target.service_client();
  if (!options.tenant.empty()) service.set_tenant(options.tenant);
  std::vector<client::Subscription> subscriptions;
  try {
    subscriptions = service.subscriptions();
  } catch (const http::Refusal& refusal) {
    if (refusal.status() != 403) throw;
    throw std::runtime_error(
        "this key cannot check the channels against the subscription; leave them out to take all "
        "of "
        "its events");
  }
  for (const client::Subscription& existing : subscriptions) {
    if (existing.name != options.name || !existing.endpoint.empty()) continue;
    for (const std::string& channel :
         existing.event_types.empty() ? std::vector<std::string>{">"} : existing.event_types) {
      const auto takes_it = [&](const std::string& given) { return covers(given, channel); };
      if (std::ranges::any_of(options.channels, takes_it)) continue;
      throw std::runtime_error(fmt::format(
          "the pull subscription {} gets {}; leave out the channels to take all of its events",
          quote(options.name), quote(channel)));
    }
  }
}

/// Prints as a subscriber of a bus, or of a service's pull subscription.
class SubscriberSource final : public EventSource {
 public:
  SubscriberSource(const Target& target, SubscribeOptions options, bool join)
      : options_(std::move(options)), protobuf_types_(target.protobuf_types()) {
    if (target.is_service()) {
      if (!std::holds_alternative<std::monostate>(options_.start) || options_.exclusive) {
        throw UsageError(
            "a pull subscription resumes where it stopped, so --from, --from-start and --exclusive "
            "do not apply; busway webhooks replay goes back");
      }
      refuse_narrower_channels(target, options_);
      puller_ = http_puller(target.service_settings(), log_to_stderr);
      return;
    }
    if (!options_.name.empty()) adapt_to_existing_group(target, options_, join);
    bus_ = open(target.bus_address(), target.bus_options());
  }

  std::uint64_t print_events(const StopSignals& signals) override {
    const Handler print = on_batch([this](std::span<const Event> events) { print_batch(events); });
    Subscription subscription =
        puller_ ? puller_->subscribe(options_, print) : bus_->subscribe(options_, print);
    while (subscription.active() && !has_failed_ && !signals.received())
      std::this_thread::sleep_for(10ms);
    const bool has_ended_by_itself = !subscription.active();
    subscription.unsubscribe();
    if (has_failed_) std::rethrow_exception(write_failure_);
    const SubscriberStats stats = subscription.stats();
    if (has_ended_by_itself && stats.handled != options_.stop_after)
      throw std::runtime_error("the subscriber has stopped: " + stats.last_error);
    return stats.handled;
  }

 private:
  // The events are acknowledged when this returns, so nothing may be left in a buffer.
  void print_batch(std::span<const Event> events) {
    text_.clear();
    try {
      for (const Event& event : events) {
        const auto readable =
            protobuf_types_ ? protobuf_types_->with_json_payload(event) : std::nullopt;
        append_json_envelope(text_, readable ? *readable : event);
        text_ += '\n';
      }
    } catch (const Error& unreadable_payload) {
      throw Reject(unreadable_payload.what());
    }
    try {
      if (!has_failed_) write_out(text_);
    } catch (const std::system_error&) {
      write_failure_ = std::current_exception();
      has_failed_ = true;
    }
    if (has_failed_) throw RetryAfter(1h, "standard output is closed");
  }

  SubscribeOptions options_;
  const std::unique_ptr<const ProtobufTypes> protobuf_types_;
  std::string text_;
  std::exception_ptr write_failure_;
  std::atomic<bool> has_failed_ = false;
  std::optional<Puller> puller_;
  std::unique_ptr<Bus> bus_;
};

// Returns the Seq at which to begin, or nothing for the next event that is logged.
std::optional<std::uint64_t> first_seq_of(const SubscribeOptions& options) {
  if (std::holds_alternative<Time>(options.start))
    throw UsageError("with --server, --from takes now or a Seq");
  if (std::holds_alternative<Start::Oldest>(options.start)) return 0;
  if (const auto* sequence = std::get_if<Start::Sequence>(&options.start)) return sequence->value;
  return {};
}

class ServiceEventSource final : public EventSource {
 public:
  ServiceEventSource(const Target& target, SubscribeOptions options)
      : options_(std::move(options)),
        first_seq_(first_seq_of(options_)),
        service_(target.service_client()) {
    service_.set_tenant(options_.tenant);
  }

  std::uint64_t print_events(const StopSignals& signals) override {
    const std::uint64_t wanted = options_.stop_after.value_or(UINT64_MAX);
    std::uint64_t count = 0;
    std::string text;
    const auto wants_more = [&] { return count < wanted && !signals.received(); };
    const auto on_event = [&](std::string_view envelope) {
      text.append(envelope) += '\n';
      return ++count < wanted;
    };
    const auto on_gap = [](std::string_view gap) {
      fmt::print(stderr, "warning: the log no longer keeps {}\n", printable(gap));
    };
    const auto before_waiting = [&] {
      write_out(text);
      text.clear();
      return wants_more();
    };
    client::EventStream stream(first_seq_, {on_event, on_gap, before_waiting});
    while (wants_more()) {
      try {
        service_.read_events(options_.channels, stream);
      } catch (const Error& error) {
        if (!wants_more()) break;
        if (!stream.has_connected() || !http::is_temporary(error)) throw;
        fmt::print(stderr, "{}; trying again\n", printable(error.what()));
      }
      if (wants_more()) std::this_thread::sleep_for(500ms);
    }
    return count;
  }

 private:
  const SubscribeOptions options_;
  const std::optional<std::uint64_t> first_seq_;
  client::ServiceClient service_;
};

}  // namespace

std::unique_ptr<EventSource> open_event_source(const Target& target, SubscribeOptions options,
                                               bool join) {
  if (target.is_service() && options.name.empty())
    return std::make_unique<ServiceEventSource>(target, std::move(options));
  return std::make_unique<SubscriberSource>(target, std::move(options), join);
}

}  // namespace busway::cli
