#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "base/clock.h"
#include "bus/delivery/batch.h"

// What passes between a group's dispatcher and the members that run its handlers.
namespace busway {

/// The earlier attempts at one event.
struct FailureHistory {
  int attempts = 0;
  Time first_failure{};
  std::string error{};
  /// The event is to become a dead letter without another attempt. `error` is the reason.
  bool give_up = false;
};

/// A member's right to start handlers. It expires unless it is renewed, so a process that was
/// frozen starts nothing that has been given to another meanwhile. Thread-safe.
struct Permit {
  std::atomic<Deadline> valid_until{};
  /// It will never be renewed.
  std::atomic<bool> revoked = false;

  [[nodiscard]] bool is_valid() const { return !revoked && Clock::now() < valid_until.load(); }
};

/// Events for one worker to handle in order. No other assignment that is open has any of their
/// keys.
struct Assignment {
  struct Retry {
    FailureHistory history;
    std::chrono::milliseconds wait;
  };

  /// The events are [first, last) of `batch`, which is `own_batch` or a binding's.
  Batch own_batch;
  Batch* batch = &own_batch;
  std::size_t first = 0;
  std::size_t last = 0;
  /// A number for each event's key. Empty when every event must wait for those before it.
  std::vector<std::uint32_t> keys;
  /// By index, for the events that have failed before.
  std::map<std::size_t, FailureHistory> histories;
  std::uint64_t fencing_token = 0;
  /// Null where work cannot be given to another process.
  std::shared_ptr<const Permit> permit;
  /// The worker is to start no further event.
  std::atomic<bool> recalled = false;

  // The worker settles events in the batch, and fills in these. An event that is neither settled
  // nor in `retries` goes back to the dispatcher as it was.
  std::map<std::size_t, Retry> retries;
  /// 0 when no handler ran.
  std::chrono::nanoseconds time_per_event{};

  /// Called once when the member has finished with it, with no lock held.
  std::function<void(Assignment&)> on_done;
};

/// What a dispatcher needs to know of a member.
struct MemberProfile {
  std::vector<std::string> channels;
  /// How many assignments it can work on at once.
  std::size_t concurrency = 1;
  bool takes_batches = false;
  /// Each of its assignments is one event.
  bool is_asynchronous = false;
  /// It is in another process, so it gets its next assignment before it has finished the last.
  bool is_remote = false;
};

/// Runs assignments: a member's own workers, or the connection to a member elsewhere.
class Executor {
 public:
  Executor() = default;
  Executor(const Executor&) = delete;
  Executor& operator=(const Executor&) = delete;
  virtual ~Executor() = default;

  /// Called with the dispatcher's lock held, so it must not call `on_done` itself.
  virtual void start(std::shared_ptr<Assignment> assignment) = 0;
};

}  // namespace busway
