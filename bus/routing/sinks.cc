#include <fmt/format.h>

#include <busway/sinks.h>

#include "base/mutex.h"
#include "base/uuid.h"
#include "bus/catalog/channel_name.h"
#include "bus/encoding/encode.h"
#include "bus/encoding/json_envelope.h"

namespace busway {
namespace {

constexpr std::size_t max_triggers_passed = 8;
constexpr std::string_view loop_reason = "a routing loop: ";
// The trigger name under which forward_to calls its sink. It has a space, so no real trigger can
// have it.
constexpr std::string_view forwarder = "dead letters";

std::vector<std::string_view> passed_triggers(const TextMap& metadata) {
  const auto found = metadata.find(passed_triggers_key);
  return found == metadata.end() ? std::vector<std::string_view>() : split(found->second, ',');
}

bool may_forward(const DeadLetter& dead_letter) {
  if (dead_letter.reason.contains(loop_reason)) return false;
  if (!dead_letter.event) return true;
  const TextMap metadata = dead_letter.event->metadata();
  return dead_letter.event->type() != dead_letter_channel &&
         std::ranges::count(passed_triggers(metadata), forwarder) == 0;
}

}  // namespace

Sink republish(Bus& bus, std::string type) {
  if (!type.empty() && (check_channel_name(type) != nullptr || is_durable(type))) {
    refuse("republishing cannot turn an event into the built-in type {}", type);
  }
  return [&bus, type = std::move(type)](const Event& event, std::string_view trigger) {
    Envelope envelope = event.envelope();
    const auto passed = passed_triggers(envelope.metadata);
    if (std::ranges::count(passed, trigger) > 0 || passed.size() >= max_triggers_passed) {
      throw Reject(
          fmt::format("{}the event has already passed {}", loop_reason, fmt::join(passed, ", ")));
    }
    const std::string id = derived_uuid({event.unique_id(), trigger});
    envelope.id = id;
    envelope.origin = Origin::envelope;
    if (!type.empty()) envelope.type = type;
    std::string& path = envelope.metadata[std::string(passed_triggers_key)];
    path.append(path.empty() ? "" : ",").append(trigger);
    bus.publish(with_envelope(event, envelope));
  };
}

Sink log_sink(Logger logger) {
  return [logger = std::move(logger)](const Event& event, std::string_view trigger) {
    const std::string line =
        fmt::format("trigger {}: ID {} Type {} Tenant {} Source {} Subject {} Time {}", trigger,
                    quote(event.id()), quote(event.type()), quote(event.tenant()),
                    quote(event.source()), quote(event.subject()), event.time().to_string());
    if (logger) {
      logger(LogLevel::info, line);
    } else {
      fmt::print(stderr, "busway: {}\n", line);
    }
  };
}

Sink failing_sink(std::string reason) {
  return [reason = std::move(reason)](const Event&) { throw std::runtime_error(reason); };
}

struct Collector::State {
  Mutex mutex;
  std::vector<Event> events GUARDED_BY(mutex);
};

Collector::Collector() : state_(std::make_shared<State>()) {}

void Collector::operator()(const Event& event) const {
  const MutexLock lock(state_->mutex);
  state_->events.push_back(event);
}

std::vector<Event> Collector::events() const {
  const MutexLock lock(state_->mutex);
  return state_->events;
}

std::function<void(const DeadLetter&)> forward_to(Sink sink) {
  return [sink = std::move(sink)](const DeadLetter& dead_letter) {
    if (!may_forward(dead_letter)) return;
    const Envelope envelope{.type = dead_letter_channel,
                            .tenant = dead_letter.event ? dead_letter.event->tenant() : "",
                            .source = "busway",
                            .subject = dead_letter.event ? dead_letter.event->type() : ""};
    std::optional<Event> event;
    try {
      event.emplace(envelope, Json{dead_letter_json(dead_letter)});
    } catch (const Error&) {
      // With the event inside, the payload is too large or too deep. Its `id` still identifies the
      // stored dead letter.
      event.emplace(envelope, Json{dead_letter_json(dead_letter, /*with_content=*/false)});
    }
    sink(*event, forwarder);
  };
}

}  // namespace busway
