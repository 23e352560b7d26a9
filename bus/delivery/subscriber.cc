#include "bus/delivery/subscriber.h"

#include "base/thread.h"
#include "bus/delivery/admission.h"
#include "bus/delivery/wait_graph.h"

namespace busway {

using namespace std::chrono_literals;

Subscriber::Subscriber(SubscriberConfig config, DeadLetterQueue& dead_letter_queue,
                       bool queues_itself)
    : config_(std::move(config)),
      dispatcher_(*this, dead_letter_queue,
                  !queues_itself && config_.options.when_full == WhenFull::drop) {}

Subscriber::~Subscriber() {
  // The thread holds a reference, so it is at its last step, and may be the one that is here.
  if (thread_.joinable()) thread_.detach();
}

void Subscriber::start() {
  try {
    const std::scoped_lock starting(mutex_);
    thread_ = start_thread("busway-sub", [this, self = shared_from_this()] {
      set_current_subscriber(this);
      run();
      end();
    });
  } catch (const Error&) {
    dispatcher_.halt();
    end();
    throw;
  }
}

void Subscriber::end() {
  dispatcher_.finish();
  leave();
  // What the handlers captured goes now, even if it includes this subscription.
  config_.handlers.clear();
  const std::scoped_lock lock(mutex_);
  ended_ = true;
  ended_signal_.notify_all();
}

std::uint64_t Subscriber::unsubscribe(Deadline deadline) {
  if (const DeclaredWait waiting({this});
      !waiting.deadlocks() && !dispatcher_.halted() && !shares_group_with_caller()) {
    finish_accepted(deadline);
  }
  halt();
  return await_end(deadline);
}

void Subscriber::halt() {
  dispatcher_.halt();
  if (!ended_) wake();
}

std::uint64_t Subscriber::await_end(Deadline deadline) {
  if (const DeclaredWait waiting({this}); !waiting.deadlocks()) {
    // A stuck handler is given up on at the deadline. Handing back events is worth a little more.
    std::unique_lock lock(mutex_);
    const auto has_ended = [&] { return ended(); };
    if (!ended_signal_.wait_until(lock, std::max(deadline, Clock::now() + 100ms), has_ended) &&
        !dispatcher_.busy()) {
      ended_signal_.wait_for(lock, 5s, has_ended);
    }
  }
  const std::uint64_t left = unfinished();
  const bool own_event_is_among_them = current_subscriber() == this && dispatcher_.busy();
  return own_event_is_among_them && left > 0 ? left - 1 : left;
}

void Subscriber::join() {
  const DeclaredWait waiting({this});
  if (waiting.deadlocks()) return;
  std::unique_lock lock(mutex_);
  ended_signal_.wait(lock, [&] { return ended(); });
  if (thread_.joinable()) thread_.join();
}

bool Subscriber::shares_group_with_caller() const {
  return in_handler_of(*config_.bus) && current_subscriber()->config().name == config_.name;
}

SubscriberStats Subscriber::stats() {
  SubscriberStats stats;
  report(stats);
  dispatcher_.report(stats);
  stats.publishers_blocked = std::chrono::nanoseconds(blocked_nanos_);
  return stats;
}

bool in_handler_of(const BusOptions& bus) {
  return current_subscriber() != nullptr && current_subscriber()->config().bus.get() == &bus;
}

}  // namespace busway
