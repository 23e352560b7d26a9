#pragma once

#include <span>
#include <vector>

#include <busway/options.h>

#include "bus/delivery/failure.h"
#include "bus/event/event_access.h"

// Calls the user's hooks, and passes a trace from a handled event to those that its handler
// publishes.
namespace busway {

namespace detail {
inline constinit thread_local const Event* handled_event = nullptr;
}  // namespace detail

/// While it exists, what this thread publishes continues the event's trace.
class HandlingScope {
 public:
  explicit HandlingScope(const Event& event) { detail::handled_event = &event; }
  HandlingScope(const HandlingScope&) = delete;
  HandlingScope& operator=(const HandlingScope&) = delete;
  ~HandlingScope() { detail::handled_event = nullptr; }
};

/// Whether this thread is handling an event that has a `traceparent`.
[[gnu::always_inline]] inline bool is_handling_traced_event() {
  return detail::handled_event != nullptr &&
         EventAccess::has_metadata(*detail::handled_event, "traceparent");
}

/// The calls of hooks that have begun around one publish, or one call of a handler.
class OpenHooks {
 public:
  explicit OpenHooks(const BusOptions& options) : options_(options) {}
  OpenHooks(const OpenHooks&) = delete;
  OpenHooks& operator=(const OpenHooks&) = delete;
  ~OpenHooks() { end("the subscriber ended first"); }

  /// Returns the events as they are to be sent, with the trace and the hook's metadata.
  std::vector<Event> begin_publishing(std::span<const Event> events);
  void begin_handling(std::span<const Event> events, std::string_view group, int attempt);
  /// Only the first call counts.
  void end(std::optional<std::string_view> failure) noexcept;

  /// Calls the function, and ends with its outcome.
  void end_after(const auto& function) {
    try {
      function();
    } catch (...) {
      end(current_failure().reason);
      throw;
    }
    end({});
  }

 private:
  void call_guarded(const auto& hook) noexcept;

  const BusOptions& options_;
  std::vector<HookEnd> ends_;
};

}  // namespace busway
