#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <busway/bus.h>

namespace busway {

/// Where a trigger sends an event. A sink accepts the event by returning, and refuses it by
/// throwing. It may be called from several threads at once. `trigger` is the trigger's name.
class Sink {
 public:
  using Function = Callback<const Event&, std::string_view>;

  /// Any function `(const Event&)` is a sink, and so is one that takes the trigger's name too.
  template <class F>
    requires(!std::same_as<F, Sink>) &&
            (std::invocable<F&, const Event&> || std::invocable<F&, const Event&, std::string_view>)
  Sink(F function) {  // NOLINT(*-explicit-*)
    if constexpr (std::invocable<F&, const Event&>) {
      function_ = [function = std::move(function)](const Event& event, std::string_view) mutable {
        detail::call_void(function, event);
      };
    } else {
      function_ = std::move(function);
    }
  }

  void operator()(const Event& event, std::string_view trigger) const { function_(event, trigger); }

 private:
  Function function_;
};

/// The metadata key under which a republished event lists the triggers that it has passed.
inline constexpr std::string_view passed_triggers_key = "buswaytriggers";
/// The channel of the events that `forward_to` makes.
inline constexpr std::string_view dead_letter_channel = "busway.dead_letter";

/// Publishes each event on a bus, which must outlive the sink. If `type` is given, the event is
/// published under that type, which must not be a built-in one. The new ID is derived from the old
/// ID and the trigger's name. To stop loops, the sink refuses an event that has already passed this
/// trigger, or has passed eight triggers.
Sink republish(Bus& bus, std::string type = {});

/// Logs the envelope, but never the payload, at the info level. The default logger writes to
/// standard error.
Sink log_sink(Logger logger = {});

/// For tests: refuses everything.
Sink failing_sink(std::string reason = "this sink always fails");

/// For tests: keeps what it is given. Copies share one collection. Thread-safe.
class Collector {
 public:
  Collector();

  void operator()(const Event& event) const;
  [[nodiscard]] std::vector<Event> events() const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

/// Returns a listener for Bus::on_dead_letter that gives the sink each dead letter as a new event.
/// The payload is the dead letter as `busway dlq --json` prints it. The dead letter stays stored.
/// Dead letters that were caused by a routing loop, or by a forwarded dead letter, are never
/// forwarded.
std::function<void(const DeadLetter&)> forward_to(Sink sink);

}  // namespace busway
