#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <map>
#include <memory>

#include "base/thread_pool.h"
#include "bus/routing/sink_call.h"

namespace busway {

/// The events that wait for slow or failing sinks. Each sink gets its own in order, on a thread of
/// its own. With several `workers`, it has as many queues, and each key stays in one. Thread-safe.
/// The destructor waits until the queues are empty.
class SinkQueues {
 public:
  /// What the queues need to know of the events that one call of the handler has added.
  struct Origin {
    std::stop_token stop;
    /// The mutex of the queues guards the rest.
    std::size_t unfinished = 0;
    /// Why one of the events was neither accepted nor made a dead letter.
    std::exception_ptr failure{};
    /// Whether the handler has returned, so that the bus will not deliver the events again.
    bool is_acknowledged = false;
  };

  SinkQueues(SinkCaller& caller, SubscribeOptions options)
      : caller_(caller), options_(std::move(options)) {}

  void add(SinkDelivery delivery, const std::shared_ptr<Origin>& origin);
  /// Waits until the origin's events are finished. Throws Error if one could not be.
  void await(Origin& origin);
  /// Waits until every queue is empty, or until `may_leave` holds while every queue is within its
  /// bounds. After that, an event that cannot be finished becomes a dead letter. Throws as `await`.
  void await_all_or_leave(Origin& origin, const std::function<bool()>& may_leave);

 private:
  struct Item {
    SinkDelivery delivery;
    std::shared_ptr<Origin> origin;
  };
  struct Queue {
    std::deque<Item> items;
    std::size_t bytes = 0;
  };
  using Queues = std::map<std::pair<const ActiveTrigger*, std::size_t>, Queue>;

  [[nodiscard]] std::size_t worker_for(const Event& event) const;
  [[nodiscard]] bool is_any_full() const REQUIRES(mutex_);
  /// Finishes the queue's first item. Returns false if it was the last.
  bool serve_one(Queues::iterator queue);
  void schedule(Queues::iterator queue);

  SinkCaller& caller_;
  const SubscribeOptions options_;
  Mutex mutex_;
  std::condition_variable finished_;
  /// None of them is empty. An item stays in its queue until it is finished.
  Queues queues_ GUARDED_BY(mutex_);
  ThreadPool pool_{SinkCaller::max_calls_at_once, "busway-sinkq"};
};

}  // namespace busway
