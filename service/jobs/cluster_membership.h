#pragma once

#include <atomic>
#include <cstdint>
#include <set>
#include <string>

#include "base/mutex.h"
#include "service/config/config_cache.h"

namespace busway::service {

/// Tracks which nodes are alive, and assigns each job to one of them. The nodes' clocks are never
/// compared: a node is dead when its heartbeat has stayed the same for long enough. Thread-safe.
class ClusterMembership {
 public:
  ClusterMembership(ConfigCache& config, bool clustered, const Logger& logger,
                    ClockFunction clock = Clock::now);

  /// Stores a heartbeat if one is due, and checks those of the other nodes. Returns true if the set
  /// of nodes or the term has changed. One thread calls it, several times a second. Throws Error.
  bool update();
  /// Tells the others at once that this node is gone. Throws Error.
  void resign();

  [[nodiscard]] bool is_alive(const std::string& node) const;
  /// As of the last `update`.
  [[nodiscard]] bool has(const std::string& node) const;
  /// The node that the job is assigned to. This uses rendezvous hashing, so nodes that see the same
  /// members agree.
  [[nodiscard]] std::string node_for(std::string_view job) const;
  [[nodiscard]] bool is_ours(std::string_view job) const { return node_for(job) == self; }
  [[nodiscard]] std::size_t size() const;

  /// A term is a period of unbroken heartbeats. It ends when this node has been silent for so long
  /// that the others may take its jobs.
  [[nodiscard]] std::uint64_t term() const { return term_; }
  [[nodiscard]] bool is_in_term(std::uint64_t term) const {
    return clock_() < term_ends_.load() && term == term_;
  }

  /// This node's ID, which is new at each start.
  const std::string self;
  /// False on a single node, which stores no heartbeats and whose term never ends.
  const bool is_clustered;

 private:
  ConfigCache& config_;
  const Logger& logger_;
  const ClockFunction clock_;
  std::uint64_t beats_ = 0;
  Deadline next_beat_;
  std::atomic<std::uint64_t> term_ = 0;
  std::atomic<Deadline> term_ends_;
  mutable Mutex mutex_;
  std::set<std::string> nodes_ GUARDED_BY(mutex_){self};
};

}  // namespace busway::service
