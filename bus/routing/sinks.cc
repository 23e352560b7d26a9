#include <fmt/format.h>

#include <mutex>

#include <busway/sinks.h>

#include "base/uuid.h"
#include "bus/event/channel_name.h"
#include "bus/event/dead_letter_json.h"
#include "bus/event/event_wire.h"

namespace busway {
namespace {

constexpr std::size_t max_triggers_passed = 8;
constexpr std::string_view loop_reason = "a routing loop: ";
// It has a space, which a trigger's name cannot.
constexpr std::string_view forwarder = "dead letters";

std::vector<std::string_view> passed_triggers(const TextMap& metadata) {
  const auto found = metadata.find(passed_triggers_key);
  return found == metadata.end() ? std::vector<std::string_view>() : split(found->second, ',');
}

bool may_forward(const DeadLetter& letter) {
  if (letter.reason.find(loop_reason) != std::string::npos) return false;
  if (!letter.event) return true;
  const TextMap metadata = letter.event->metadata();
  return letter.event->type() != dead_letter_channel &&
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
  std::mutex mutex;
  std::vector<Event> events;
};

Collector::Collector() : state_(std::make_shared<State>()) {}

void Collector::operator()(const Event& event) const {
  const std::scoped_lock lock(state_->mutex);
  state_->events.push_back(event);
}

std::vector<Event> Collector::events() const {
  const std::scoped_lock lock(state_->mutex);
  return state_->events;
}

std::function<void(const DeadLetter&)> forward_to(Sink sink) {
  return [sink = std::move(sink)](const DeadLetter& letter) {
    if (!may_forward(letter)) return;
    const Envelope envelope{.type = dead_letter_channel,
                            .tenant = letter.event ? letter.event->tenant() : "",
                            .source = "busway",
                            .subject = letter.event ? letter.event->type() : ""};
    std::optional<Event> event;
    try {
      event.emplace(envelope, Json{dead_letter_json(letter)});
    } catch (const Error&) {
      // It is too large or too deep with the event inside. Its `id` leads to the stored letter.
      event.emplace(envelope, Json{dead_letter_json(letter, /*with_content=*/false)});
    }
    sink(*event, forwarder);
  };
}

}  // namespace busway
