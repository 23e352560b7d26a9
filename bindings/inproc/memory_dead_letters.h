#pragma once

#include <map>
#include <set>
#include <string>

#include "base/mutex.h"
#include "bus/delivery/dead_letter_store.h"

namespace busway {

/// The dead letters of an in-process bus. Each subscriber has a budget of its own.
class MemoryDeadLetters final : public DeadLetterStore {
 public:
  MemoryDeadLetters(std::uint64_t budget, bool evict_oldest)
      : budget_(budget), evict_oldest_(evict_oldest) {}

  void add(DeadLetter& dead_letter, std::string_view token, const std::stop_token& stop) override;
  std::optional<DeadLetter> next(std::uint64_t after, std::string_view subscriber) override;
  std::uint64_t last_id() override;
  std::uint64_t count() override;
  bool contains(std::uint64_t id) override;
  std::uint64_t budget() override { return budget_; }
  bool remove(const DeadLetter& dead_letter) override;

 private:
  struct Usage {
    std::set<std::uint64_t> ids;
    std::uint64_t bytes = 0;
  };
  bool erase(std::uint64_t id) REQUIRES(mutex_);

  const std::uint64_t budget_;
  const bool evict_oldest_;
  Mutex mutex_;
  std::map<std::uint64_t, DeadLetter> by_id_ GUARDED_BY(mutex_);
  /// Only for the subscribers that have dead letters.
  std::map<std::string, Usage, std::less<>> by_subscriber_ GUARDED_BY(mutex_);
  std::uint64_t last_id_ GUARDED_BY(mutex_) = 0;
};

}  // namespace busway
