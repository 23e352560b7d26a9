#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <string>

#include <busway/options.h>

#include "base/clock.h"
#include "base/mutex.h"
#include "bus/delivery/dead_letter_store.h"
#include "bus/delivery/tenant_budgets.h"

namespace busway {

/// Every dead letter of a bus is added here. It stores the letter, logs it, and tells the program.
/// Thread-safe.
class DeadLetterQueue {
 public:
  using Listener = std::function<void(const DeadLetter&)>;

  DeadLetterQueue(DeadLetterStore& store, std::shared_ptr<const BusOptions> options)
      : store_(store), options_(std::move(options)) {}

  /// Waits while the store cannot take the letter, and tells `on_stall` why. Throws that Error when
  /// the deadline has passed or the stop token fires. Returns the letter as it was stored.
  DeadLetter add(DeadLetter letter, const CallContext& context,
                 const std::function<void(const std::string&)>& on_stall = {});

  /// For many letters that the caller reports in one log line: one try, and nothing is logged.
  /// Throws Error.
  void add_without_logging(DeadLetter letter);

  void listen(Listener listener);

  [[nodiscard]] DeadLetterStore& store() const { return store_; }
  [[nodiscard]] TenantBudgets& tenant_budgets() { return tenant_budgets_; }

 private:
  void tell_listener(const DeadLetter& letter);

  DeadLetterStore& store_;
  const std::shared_ptr<const BusOptions> options_;
  TenantBudgets tenant_budgets_{store_};
  Mutex mutex_;
  std::shared_ptr<const Listener> listener_ GUARDED_BY(mutex_);
};

}  // namespace busway
