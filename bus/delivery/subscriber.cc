#include "bus/delivery/subscriber.h"

#include "base/thread.h"
#include "bus/delivery/admission.h"
#include "bus/delivery/wait_graph.h"

namespace busway {

using namespace std::chrono_literals;

Subscriber::Subscriber(SubscriberConfig config, DeadLetterQueue& dead_letter_queue,
                       bool drops_in_feed)
    : config_(std::move(config)),
      drops_(drops_in_feed && config_.options.when_full == WhenFull::drop),
      workers_(config_, dead_letter_queue, [this] { set_current_subscriber(this); }) {}

Subscriber::~Subscriber() {
  // The thread holds a reference, so it is at its last step, and may be the one that is here.
  if (thread_.joinable()) thread_.detach();
}

void Subscriber::start() {
  const MemberProfile profile = config_.profile();
  const bool is_always_sequential = !config_.named() && !drops_ && !config_.options.key &&
                                    profile.concurrency == 1 && !profile.is_asynchronous;
  try {
    const MutexLock starting(mutex_);
    if (!is_always_sequential) {
      feeder_ =
          start_thread("busway-feeder", [this](const std::stop_token& stop) { run_feeder(stop); });
    }
    thread_ = start_thread("busway-sub", [this, self = shared_from_this()] {
      set_current_subscriber(this);
      work();
      end();
    });
  } catch (const Error&) {
    workers_.halt();
    end();
    throw;
  }
}

void Subscriber::set_sequential(bool sequential) {
  is_sequential_ = sequential;
  {
    const MutexLock lock(mutex_);
    if (worker_feeds_.exchange(sequential && !drops_) == (sequential && !drops_)) return;
    changed_.notify_all();
  }
  workers_.interrupt();
  wake();
}

void Subscriber::work() {
  while (!halted()) {
    if (!worker_feeds_) {
      workers_.run_next(no_deadline);
    } else if (std::unique_lock feeding(feed_mutex_, std::try_to_lock); feeding) {
      feed();
      feeding.unlock();
      workers_.run_next({});
    } else {
      // The feeder is just finishing its last round.
      workers_.run_next(deadline_after(1ms));
    }
  }
}

// It goes on after the halt, until this member's handlers have returned, so that the other members
// of the group are served meanwhile.
void Subscriber::run_feeder(const std::stop_token& stop) {
  set_current_subscriber(this);
  while (!stop.stop_requested() && !feeding_ended_) {
    if (MutexLock lock(mutex_); !changed_.wait(lock, stop, [&] { return !worker_feeds_; })) return;
    const std::scoped_lock feeding(feed_mutex_);
    feed();
  }
}

void Subscriber::end() {
  Deadline unset = no_deadline;
  give_up_at_.compare_exchange_strong(unset, deadline_after(config_.bus->close_timeout));
  wake();
  workers_.finish(give_up_at_);
  {
    const MutexLock lock(mutex_);
    handlers_returned_ = true;
    changed_.notify_all();
  }
  feeding_ended_ = true;
  wake();
  feeder_ = {};
  leave();
  // What the handlers captured goes now, even if it includes this subscription.
  config_.handlers.clear();
  const MutexLock lock(mutex_);
  ended_ = true;
  changed_.notify_all();
}

std::uint64_t Subscriber::unsubscribe(Deadline deadline) {
  if (const DeclaredWait waiting({this});
      !waiting.deadlocks() && !halted() && !shares_group_with_caller()) {
    finish_accepted(deadline);
  }
  halt();
  return await_end(deadline);
}

void Subscriber::halt() {
  workers_.halt();
  if (!ended_) wake();
}

std::uint64_t Subscriber::await_end(Deadline deadline) {
  give_up_at_ = deadline;
  if (const DeclaredWait waiting({this}); !waiting.deadlocks()) {
    // A stuck handler is given up on at the deadline. Returning events to the group may take a
    // little longer.
    MutexLock lock(mutex_);
    const auto has_ended = [&] { return has_ended_for_caller(); };
    if (!changed_.wait_until(lock, std::max(deadline, Clock::now() + 100ms), has_ended) &&
        !workers_.is_busy()) {
      changed_.wait_for(lock, 5s, has_ended);
    }
  }
  const std::uint64_t left = unfinished();
  const bool own_event_is_among_them = current_subscriber() == this && workers_.is_busy();
  return own_event_is_among_them && left > 0 ? left - 1 : left;
}

void Subscriber::join() {
  const DeclaredWait waiting({this});
  if (waiting.deadlocks()) return;
  MutexLock lock(mutex_);
  changed_.wait(lock, [&] { return has_ended_for_caller(); });
  if (ended() && thread_.joinable()) thread_.join();
}

bool Subscriber::shares_group_with_caller() const {
  return in_handler_of(*config_.bus) && current_subscriber()->config().name == config_.name;
}

SubscriberStats Subscriber::stats() {
  SubscriberStats stats;
  report(stats);
  workers_.report(stats);
  stats.publishers_blocked = std::chrono::nanoseconds(blocked_nanos_);
  return stats;
}

GroupMetrics Subscriber::metrics() {
  GroupMetrics metrics{.handler_time = workers_.runner().handler_time(),
                       .members = ended_ ? 0U : 1U};
  metrics.has_backlog = metrics.members > 0 && estimate(metrics.stats);
  workers_.report(metrics.stats);
  metrics.stats.publishers_blocked = std::chrono::nanoseconds(blocked_nanos_);
  return metrics;
}

bool in_handler_of(const BusOptions& bus) {
  return current_subscriber() != nullptr && current_subscriber()->config().bus.get() == &bus;
}

}  // namespace busway
