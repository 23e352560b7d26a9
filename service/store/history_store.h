#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "service/store/store.h"

namespace busway::service {

/// The blocks in which one tenant's delivery attempts are recorded. The contract in store.h applies
/// to every call.
class HistoryStore {
 public:
  /// The attempts for this many consecutive events are in the same bucket.
  static constexpr std::uint64_t events_per_bucket = 256;

  struct Block {
    std::uint64_t bucket = 0;
    /// An encoded stored::HistoryBlock.
    std::string data{};
    /// Assigned by the store. Later blocks have higher positions.
    std::uint64_t position = 0;
  };

  virtual ~HistoryStore() = default;

  virtual void append(std::span<const Block> blocks) = 0;
  /// One page of the bucket's blocks after the position.
  virtual std::vector<Block> read(std::uint64_t bucket, std::uint64_t after) = 0;
  /// Discards the attempts for events that the log no longer holds, and then the oldest until the
  /// rest is a tenth below the budget.
  virtual void trim() = 0;
};

/// The budget for the history of a log that has this limit.
constexpr std::uint64_t history_budget(std::uint64_t log_limit) { return log_limit / 4; }

}  // namespace busway::service
