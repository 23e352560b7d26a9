#pragma once

#include <map>

#include "base/mutex.h"
#include "bus/delivery/dead_letter_store.h"

namespace busway {

/// The dead letters of an in-process bus.
class MemoryDeadLetters final : public DeadLetterStore {
 public:
  MemoryDeadLetters(std::uint64_t max_bytes, bool evict_oldest)
      : max_bytes_(max_bytes), evict_oldest_(evict_oldest) {}

  void add(DeadLetter& letter, std::string_view token, const std::stop_token& stop) override;
  std::optional<DeadLetter> next(std::uint64_t after, std::string_view subscriber) override;
  std::uint64_t last_id() override;
  std::uint64_t count() override;
  bool remove(const DeadLetter& letter) override;

 private:
  using Letters = std::map<std::uint64_t, DeadLetter>;
  void erase(Letters::iterator letter) REQUIRES(mutex_);

  const std::uint64_t max_bytes_;
  const bool evict_oldest_;
  Mutex mutex_;
  Letters letters_ GUARDED_BY(mutex_);
  std::uint64_t bytes_ GUARDED_BY(mutex_) = 0;
  std::uint64_t last_id_ GUARDED_BY(mutex_) = 0;
};

}  // namespace busway
