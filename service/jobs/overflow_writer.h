#pragma once

#include <map>
#include <set>
#include <span>
#include <string>

#include "service/config/config_cache.h"
#include "service/log/overflow.h"

namespace busway::service {

/// The stored progress of each of a tenant's jobs, by the job's name.
using JobProgress = std::map<std::string, stored::Progress>;

/// Writes a tenant's overflow for its retention job. It goes by the subscriptions' stored progress,
/// so it never waits for one. Progress that is out of date only makes it keep more. One thread at a
/// time may use it. Every call throws Error.
class OverflowWriter {
 public:
  OverflowWriter(ConfigCache& config, Overflow& overflow, std::string tenant_id,
                 const Logger& logger)
      : config_(config), overflow_(overflow), tenant_id_(std::move(tenant_id)), logger_(logger) {}

  /// Prepares consecutive entries for being trimmed. Each that a subscription is owed is stored in
  /// the overflow, or recorded in a gap. Returns whether any was owed.
  bool preserve(std::span<const EntryPtr> entries, JobProgress& jobs);
  /// Erases some of what is no longer needed, and tells the intake which subscriptions are full.
  /// Returns whether there may be more to erase.
  bool maintain(JobProgress& jobs);
  /// Whether the overflow was empty at the last call.
  [[nodiscard]] bool is_empty() const { return is_empty_; }

 private:
  /// Throws `not_found` if the tenant has been deleted.
  [[nodiscard]] const Tenant& tenant_in(const ConfigSnapshot& snapshot) const;
  /// The shares. While the store is short of space, each large one is cut to what it holds.
  OverflowUsage measure(const BacklogStarts& starts);
  void record_gap(const std::string& subscription, std::span<const std::uint64_t> seqs);
  void announce_full(const Tenant& tenant, const OverflowUsage& usage);

  ConfigCache& config_;
  Overflow& overflow_;
  const std::string tenant_id_;
  const Logger& logger_;
  bool is_empty_ = false;
  /// Free space is checked again at this time, or when the overflow has grown to this size.
  bool is_short_of_space_ = false;
  Deadline next_space_check_;
  std::uint64_t bytes_at_next_space_check_ = 0;
  /// The subscriptions that have missed every event since their latest gap.
  std::set<std::string> open_gaps_;
};

}  // namespace busway::service
