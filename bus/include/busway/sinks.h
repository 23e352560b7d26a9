#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <busway/bus.h>

namespace busway {

/// Where a trigger sends an event. It has taken the event when it returns, and refuses by throwing.
/// It may be called from several threads at once. `trigger` is the trigger's name.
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

/// Publishes on a bus, which must outlive the sink; under another type when one is given, which
/// cannot be a built-in one. The new ID is derived from the old one and the trigger's name. An
/// event that meets the same trigger again, or a ninth, is refused.
Sink republish(Bus& bus, std::string type = {});

/// Logs the envelope at the info level, and never the payload. By default to standard error.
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

/// For Bus::on_dead_letter: gives the sink each dead letter as a new event, whose payload is the
/// letter as `busway dlq --json` prints it. The letter stays stored. Letters about routing loops,
/// and about forwarded letters, are never forwarded.
std::function<void(const DeadLetter&)> forward_to(Sink sink);

}  // namespace busway
