#pragma once

#include <chrono>
#include <memory>
#include <string>
#include <vector>

#include <busway/bus.h>
#include <busway/sinks.h>

namespace busway {

/// An event matches a filter if it meets every condition that is not empty.
struct Filter {
  std::string type{};
  std::string source{};
  /// Matched against the subject, or against the type of an event that has none.
  std::string pattern{};
  /// Pairs that the event's metadata must have.
  TextMap metadata{};
};

/// Sends the events that match a filter to a sink.
struct Trigger {
  /// Up to 64 bytes, without spaces or commas. Unique within a broker.
  std::string name;
  Filter filter{};
  Sink sink;
};

struct RouteResult {
  std::size_t matched = 0;
  std::size_t delivered = 0;
  /// How many sinks failed. Each failure has become a dead letter.
  std::size_t failed = 0;

  bool operator==(const RouteResult&) const = default;
};

struct BrokerOptions {
  /// The consumer group that the broker subscribes as. Its dead letters carry this name.
  std::string name = "broker";
  /// A call of a sink that takes longer counts as failed. Until that call returns, later events for
  /// the sink fail immediately.
  std::chrono::milliseconds sink_timeout{5000};
};

/// In a broker's dead letter, this metadata key names the trigger that failed, so that a redrive
/// reaches only that trigger. Sinks never see it.
inline constexpr std::string_view failed_trigger_key = "buswayfailedtrigger";

/// Hands events to the sinks of matching triggers. Thread-safe.
class Broker {
 public:
  /// The bus stores the broker's dead letters, and must outlive the broker.
  explicit Broker(Bus& bus, BrokerOptions options = {});
  Broker(const Broker&) = delete;
  Broker& operator=(const Broker&) = delete;
  /// Unsubscribes, and waits for sinks that are still running.
  ~Broker();

  /// Throws Error if the name or the pattern is invalid, or another trigger has the name.
  void add(Trigger trigger);
  /// Returns false if there is no such trigger. A delivery that has already begun continues.
  bool remove(std::string_view name);

  /// The names of the triggers that the event matches.
  [[nodiscard]] std::vector<std::string> matches(const Event& event) const;

  /// Runs the matching sinks in parallel. Returns once each sink has accepted the event or its
  /// failure is stored as a dead letter. Throws Error only if a dead letter cannot be stored within
  /// the bus's `publish_timeout`.
  RouteResult route(const Event& event);

  /// Subscribes to the bus, in the consumer group that BrokerOptions::name gives, and routes every
  /// event. Add the triggers first. Each sink gets its events in order, and a slow one falls behind
  /// the others. Each sink gets one attempt at an event. Bus::redrive sends a dead letter back to
  /// the trigger that failed.
  void subscribe() { subscribe({.retry = {.max_attempts = 1}}); }
  /// Like subscribe(), but retries a failed sink as `options.retry` says, while its own later
  /// events wait. Sinks that accepted the event are not called again. Throws Error if
  /// `options.repeats` is set.
  void subscribe(SubscribeOptions options);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace busway
