#pragma once

#include <memory>
#include <vector>

#include "base/thread_pool.h"
#include "bus/routing/sink_queues.h"

namespace busway {

/// The calls that a batch of events needs, in the order of the events.
struct RoutePlan {
  struct Call {
    const Event* event;
    ActiveTrigger* trigger;
  };

  std::vector<Call> calls;
  // These keep alive what the calls point to, besides the batch itself.
  std::shared_ptr<const ActiveTriggers> triggers;
  ActiveTriggers stand_ins{};
  std::deque<Event> redriven{};
};

/// Calls quick sinks one after another, and leaves the events of the others to their queues. The
/// calls are made on a second thread, so that the handler's thread can go on without one that
/// hangs. Thread-safe. The destructor waits for the calls that are still running.
class BatchRouter {
 public:
  explicit BatchRouter(SinkQueues& queues) : queues_(queues) {}

  /// Returns once each call has succeeded or is queued. Call it from the subscriber's handler.
  void route(const RoutePlan& plan, const std::shared_ptr<SinkQueues::Origin>& origin);

 private:
  class Run;

  SinkQueues& queues_;
  ThreadPool pool_{1024, "busway-route"};
};

}  // namespace busway
