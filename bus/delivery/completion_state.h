#pragma once

#include <functional>
#include <optional>

#include <busway/handler.h>

#include "base/mutex.h"
#include "bus/delivery/failure.h"

namespace busway {

/// One attempt by an asynchronous handler. The first outcome counts. Thread-safe.
class Completion::State {
 public:
  /// Empty for a success.
  using Outcome = std::optional<Failure>;

  State(Event own_event, Delivery own_delivery)
      : event(std::move(own_event)), delivery(std::move(own_delivery)) {}

  void settle(Outcome outcome);
  /// The user has let go of the Completion.
  void drop();
  /// The handler has returned, or has thrown `failure`. `listener` is told the outcome when there
  /// is one, which may be now. It runs under this object's lock.
  void end_call(Outcome failure, std::function<void(Outcome)> listener);
  /// Stops listening. False when the listener has been told already.
  bool cancel();

  const Event event;
  const Delivery delivery;

 private:
  void tell_if_decided() REQUIRES(mutex_);

  Mutex mutex_;
  std::optional<Outcome> outcome_ GUARDED_BY(mutex_);
  bool is_dropped_ GUARDED_BY(mutex_) = false;
  std::function<void(Outcome)> listener_ GUARDED_BY(mutex_);
};

}  // namespace busway
