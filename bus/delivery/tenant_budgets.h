#pragma once

#include <atomic>
#include <map>
#include <optional>
#include <string>

#include "base/mutex.h"
#include "base/shared_mutex.h"
#include "bus/delivery/dead_letter_store.h"

namespace busway {

/// The service captures every tenant's events through one consumer group, so all tenants share that
/// group's space for dead letters. This gives each tenant a sixteenth of it. Past that, the bus
/// refuses the tenant's new events on the channels that caused dead letters, until those are
/// redriven or purged. Thread-safe.
class TenantBudgets {
 public:
  explicit TenantBudgets(DeadLetterStore& store) : store_(store) {}

  // These three throw Error.

  /// Counts a dead letter that has just been stored.
  void count(const DeadLetter& dead_letter);
  /// The same, for a tenant that the service does not know. Such tenants are never refused, and
  /// have half of the space together.
  void count_unknown(const DeadLetter& dead_letter);
  [[nodiscard]] bool has_space_for_unknown();

  /// Takes the refusals that other buses have shared through the store.
  void adopt(TenantRefusals refusals);

  /// Returns why the event is refused, if it is.
  [[nodiscard]] std::optional<std::string> refusal_of(const Event& event) {
    if (!has_refusals_.load(std::memory_order_relaxed)) [[likely]]
      return {};
    return find_refusal(event);
  }

 private:
  struct Usage {
    std::uint64_t budget = 0;
    std::uint64_t bytes = 0;
    std::uint64_t first_dead_letter = 0;
    std::vector<std::string> channels{};
  };

  void add_to(Usage& usage, const DeadLetter& dead_letter, std::uint64_t shares);
  std::optional<std::string> find_refusal(const Event& event);
  std::optional<TenantRefusal> refusal_for(std::string_view tenant);
  void change(const std::string& tenant, const std::optional<TenantRefusal>& refusal);

  DeadLetterStore& store_;
  /// Held while counting, and taken before `mutex_`.
  Mutex usage_mutex_;
  std::map<std::string, Usage> usage_ GUARDED_BY(usage_mutex_);
  Usage unknown_usage_ GUARDED_BY(usage_mutex_);
  SharedMutex mutex_;
  TenantRefusals refusals_ GUARDED_BY(mutex_);
  std::atomic<bool> has_refusals_ = false;
};

}  // namespace busway
