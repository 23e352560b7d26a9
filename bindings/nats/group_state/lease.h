#pragma once

#include <condition_variable>
#include <functional>
#include <memory>
#include <string>
#include <thread>

#include "base/mutex.h"
#include "bindings/nats/namespace/namespace_client.h"
#include "bus/delivery/assignment.h"

namespace busway::nats {

/// The time during which one holder has a lease and nobody else has had it.
struct Term {
  /// It expires while the lease cannot be renewed, and is revoked once another holder has it.
  Permit permit;
  /// Higher than that of every earlier term.
  std::uint64_t epoch = 0;
  /// The last holder did not release the lease.
  bool follows_crash = false;
};

/// Competes, on a thread of its own, for a record that one process holds at a time. A holder may
/// act for half of `ack_wait` after each renewal, and another takes over once the record has stayed
/// the same for longer than that. Thread-safe.
class Lease {
 public:
  /// `on_change` is called when a term begins or ends. Throws Error.
  Lease(NamespaceClient& client, const std::string& consumer, std::chrono::milliseconds ack_wait,
        std::function<void()> on_change = {});
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;
  /// Releases it, so that another can take over at once.
  ~Lease();

  /// Null while another holder has the lease.
  [[nodiscard]] std::shared_ptr<const Term> term() const;
  [[nodiscard]] bool held() const;

  /// Looks at the record now, because the holder has said that it released it.
  void check_now();
  /// While this is false, it releases the lease and leaves it to others.
  void set_competing(bool competes) { competes_.store(competes, std::memory_order_relaxed); }
  /// Stops renewing. The lease is then not released, and runs out by itself.
  void abandon();

 private:
  void compete(const std::stop_token& stop);
  void renew_or_acquire(const jetstream::Api& api);
  void release(const jetstream::Api& api);
  void set_term(std::shared_ptr<Term> term);

  NamespaceClient& client_;
  const std::string subject_;
  const std::string holder_;
  const std::chrono::milliseconds ack_wait_;
  const std::function<void()> on_change_;
  /// The record's revision as last read or written, and since when it has had it.
  std::uint64_t revision_ = 0;
  Clock::time_point unchanged_since_;

  std::atomic<bool> competes_ = true;

  mutable Mutex mutex_;
  std::condition_variable_any check_requested_;
  bool must_check_ GUARDED_BY(mutex_) = false;
  std::shared_ptr<Term> term_ GUARDED_BY(mutex_);
  std::jthread thread_;
};

}  // namespace busway::nats
