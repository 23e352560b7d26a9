#pragma once

#include <string>

#include "bindings/nats/consume/session.h"
#include "bus/delivery/subscriber.h"

namespace busway::nats {

/// Gives a member's `feed` its deadlines for requests, and reports those that fail. `feed` tries
/// again in a later round, so an error is logged only when it differs from the last.
class ServerCalls {
 public:
  ServerCalls(Session& session, Subscriber& member) : session_(session), member_(member) {}

  /// A halt ends the calls that are under way. Later ones finish the member's work, so they run.
  [[nodiscard]] CallContext context(std::chrono::milliseconds timeout) const {
    return {deadline_after(timeout),
            member_.halted() ? std::stop_token() : member_.workers().stop_token()};
  }
  [[nodiscard]] jetstream::Api api(std::chrono::milliseconds timeout) const {
    return {session_.client.connection(), context(timeout)};
  }

  /// Calls `function` with an Api. False when it threw an Error.
  template <class Function>
  bool attempt(std::chrono::milliseconds timeout, Function function) {
    try {
      function(api(timeout));
      return true;
    } catch (const Error& error) {
      report(error);
      return false;
    }
  }
  void forget_last_error() { last_error_.clear(); }

 private:
  void report(const Error& error);

  Session& session_;
  Subscriber& member_;
  std::string last_error_;
};

}  // namespace busway::nats
