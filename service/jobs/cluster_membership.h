#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <set>
#include <string>

#include "service/core.h"

namespace busway::service {

/// Which nodes are alive, and whose turn each job is. No clocks are compared: a node is dead when
/// its heartbeat has stayed the same for long enough. Thread-safe.
class ClusterMembership {
 public:
  explicit ClusterMembership(Core& core);

  /// Stores a heartbeat when one is due, and looks at the others'. True when the nodes or the term
  /// have changed. One thread calls it, several times a second. Throws Error.
  bool update();
  /// Tells the others at once that this node is gone. Throws Error.
  void resign();

  [[nodiscard]] bool is_alive(const std::string& node) const;
  /// Every node that sees the same nodes gives each job to the same one.
  [[nodiscard]] bool is_ours(std::string_view job) const;
  [[nodiscard]] std::size_t size() const;

  /// A term ends when this node has been silent so long that the others may take its jobs.
  [[nodiscard]] std::uint64_t term() const { return term_; }
  [[nodiscard]] bool is_in_term(std::uint64_t term) const {
    return Clock::now() < term_ends_.load() && term == term_;
  }

  const std::string self;

 private:
  Core& core_;
  std::uint64_t beats_ = 0;
  Deadline next_beat_;
  std::atomic<std::uint64_t> term_ = 0;
  std::atomic<Deadline> term_ends_;
  mutable std::mutex mutex_;
  std::set<std::string> nodes_{self};
};

}  // namespace busway::service
