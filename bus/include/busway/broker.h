#pragma once

#include <chrono>
#include <memory>
#include <string>
#include <vector>

#include <busway/bus.h>
#include <busway/sinks.h>

namespace busway {

/// The conditions are ANDed, and an empty one always holds.
struct Filter {
  std::string type{};
  std::string source{};
  /// Matched against the subject, or against the type of an event that has none.
  std::string pattern{};
  /// Pairs that the event's metadata must have.
  TextMap metadata{};
};

struct Trigger {
  /// Up to 64 bytes, without spaces or commas. Unique within a broker.
  std::string name;
  Filter filter{};
  Sink sink;
};

struct RouteResult {
  std::size_t matched = 0;
  std::size_t delivered = 0;
  /// Each of these is a dead letter now.
  std::size_t failed = 0;

  bool operator==(const RouteResult&) const = default;
};

struct BrokerOptions {
  /// Its name as a subscriber, and in dead letters.
  std::string name = "broker";
  /// A sink that takes longer has failed, and fails at once until that call has returned.
  std::chrono::milliseconds sink_timeout{5000};
};

/// The metadata key by which a broker's dead letter names the trigger that failed, so that a
/// redrive reaches that one alone. Sinks never see it.
inline constexpr std::string_view failed_trigger_key = "buswayfailedtrigger";

/// Hands events to the sinks of matching triggers. Thread-safe.
class Broker {
 public:
  /// The bus keeps the dead letters, and must outlive the broker.
  explicit Broker(Bus& bus, BrokerOptions options = {});
  Broker(const Broker&) = delete;
  Broker& operator=(const Broker&) = delete;
  /// Unsubscribes, and waits for sinks that are still running.
  ~Broker();

  /// Throws Error on a bad name or pattern, or a name that is taken.
  void add(Trigger trigger);
  /// False when there was none. A delivery that has begun goes on.
  bool remove(std::string_view name);

  /// The names of the triggers that the event matches.
  [[nodiscard]] std::vector<std::string> matches(const Event& event) const;

  /// Runs the matching sinks in parallel, and returns when each has taken the event or it is a dead
  /// letter. Throws Error only when a dead letter cannot be stored within the `publish_timeout`.
  RouteResult route(const Event& event);

  /// Routes the bus's events from now on, as a subscriber of the broker's name. Add the triggers
  /// first. Bus::redrive then gives a dead letter back to the trigger that failed it.
  /// Each sink gets one attempt at an event.
  void subscribe() { subscribe({.retry = {.max_attempts = 1}}); }
  /// The same, but a sink that fails is called again as `options.retry` says, while later events
  /// wait. Sinks that took the event are not. `options.repeats` is refused.
  void subscribe(SubscribeOptions options);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace busway
