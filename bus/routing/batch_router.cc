#include "bus/routing/batch_router.h"

#include <limits>

#include "bus/delivery/wait_graph.h"
#include "bus/event/event_access.h"

namespace busway {

/// One thread's pass over a plan, from some call on. The handler's thread may take the rest away
/// from it while it is inside a sink. From then on, it must not touch the plan or the batch.
class BatchRouter::Run {
 public:
  Run(SinkQueues& queues, const RoutePlan& plan, std::shared_ptr<SinkQueues::Origin> origin)
      : queues_(queues),
        plan_(plan),
        triggers_(plan.triggers),
        stand_ins_(plan.stand_ins),
        origin_(std::move(origin)),
        subscriber_(current_subscriber()->shared_from_this()) {}

  void make_calls(std::size_t first) {
    set_current_subscriber(subscriber_.get());
    std::exception_ptr failure;
    try {
      for (std::size_t i = first; i < plan_.calls.size() && make_call(i);) ++i;
    } catch (...) {
      failure = std::current_exception();
    }
    set_current_subscriber(nullptr);
    const MutexLock lock(mutex_);
    failure_ = failure;
    is_over_ = true;
    over_.notify_one();
  }

  /// Returns the first call that is left, once the run is over or one of its calls is stuck.
  std::size_t supervise() {
    MutexLock lock(mutex_);
    for (std::size_t seen = outside;
         !over_.wait_for(lock, stuck_after, [&]() REQUIRES(mutex_) { return is_over_; });) {
      const std::size_t current = current_call_.load();
      if (std::exchange(seen, current) == current && current != outside && take_over(current))
        return current + 1;
    }
    if (failure_) std::rethrow_exception(failure_);
    return plan_.calls.size();
  }

 private:
  static constexpr std::chrono::milliseconds stuck_after{5};
  static constexpr std::size_t outside = std::numeric_limits<std::size_t>::max();
  static constexpr std::size_t taken_over = outside - 1;

  // Returns false if the run was taken over meanwhile.
  bool make_call(std::size_t i) {
    const RoutePlan::Call call = plan_.calls[i];
    ActiveTrigger& trigger = *call.trigger;
    if (trigger.needs_queue() || origin_->stop.stop_requested()) {
      queue(call, nullptr);
      return true;
    }
    if (copied_ != call.event) copy(*call.event);
    const bool is_timed = trigger.should_time_call();
    current_call_.store(i, std::memory_order_release);
    std::optional<Failure> failure =
        is_timed ? call_sink_and_time_it(trigger, copy_) : call_sink(trigger, copy_);
    if (current_call_.exchange(outside) == taken_over) {
      stuck_call_->finish(std::move(failure));
      return false;
    }
    if (failure) {
      const auto failed = std::make_shared<SinkCall>(trigger.shared_from_this());
      failed->finish(std::move(failure));
      queue(call, failed);
    }
    return true;
  }

  // A call that is stuck may outlive the batch, so sinks get a copy.
  void copy(const Event& event) {
    bytes_ = event.protobuf();
    EventAccess::point_like(event, bytes_, copy_);
    copied_ = &event;
  }

  bool take_over(std::size_t i) {
    const RoutePlan::Call call = plan_.calls[i];
    stuck_call_ = std::make_shared<SinkCall>(call.trigger->shared_from_this());
    stuck_call_->begin();
    if (!current_call_.compare_exchange_strong(i, taken_over)) return false;
    queue(call, stuck_call_);
    return true;
  }

  void queue(RoutePlan::Call call, std::shared_ptr<SinkCall> attempt) {
    queues_.add({call.trigger->shared_from_this(), std::make_shared<Event>(*call.event),
                 subscriber_, std::move(attempt)},
                origin_);
  }

  SinkQueues& queues_;
  const RoutePlan& plan_;
  const std::shared_ptr<const ActiveTriggers> triggers_;
  const ActiveTriggers stand_ins_;
  const std::shared_ptr<SinkQueues::Origin> origin_;
  const std::shared_ptr<const Subscriber> subscriber_;

  std::string bytes_;
  Event copy_ = EventAccess::blank();
  const Event* copied_ = nullptr;

  /// The index of the call that the run is inside, or `outside` or `taken_over`.
  std::atomic<std::size_t> current_call_ = outside;
  /// Set before the run is taken over.
  std::shared_ptr<SinkCall> stuck_call_;

  Mutex mutex_;
  std::condition_variable over_;
  bool is_over_ GUARDED_BY(mutex_) = false;
  std::exception_ptr failure_ GUARDED_BY(mutex_);
};

void BatchRouter::route(const RoutePlan& plan, const std::shared_ptr<SinkQueues::Origin>& origin) {
  for (std::size_t first = 0; first < plan.calls.size();) {
    const auto run = std::make_shared<Run>(queues_, plan, origin);
    pool_.add([run, first] { run->make_calls(first); });
    first = run->supervise();
  }
}

}  // namespace busway
