#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/mutex.h"
#include "service/config/config_cache.h"
#include "service/jobs/scheduler.h"

namespace busway::service {

/// Reads a tenant's new events once, and wakes only the jobs whose subscriptions may match them. So
/// an event costs nothing for the subscriptions that it does not match. It also wakes every job
/// now and then, to let it store its position. Thread-safe.
class SubscriptionMatcher final : public Task {
 public:
  SubscriptionMatcher(Scheduler& scheduler, std::string tenant, ConfigCache& config,
                      std::shared_ptr<EventLog> event_log)
      : Task(scheduler, std::move(tenant)), config_(config), event_log_(std::move(event_log)) {}

  /// Replaces any earlier job of the subscription.
  void add(const std::string& subscription, std::weak_ptr<Task> job);
  /// Returns a Seq such that the subscription matches no event from `from` until before it. It then
  /// forgets the matches before `from`.
  std::uint64_t skip_unmatched(const std::string& subscription, std::uint64_t from);

 private:
  struct Range {
    std::uint64_t from;
    std::uint64_t end;
  };

  struct Member {
    /// Notes that the subscription may match the range, which must not begin before an earlier one.
    void note(Range range);

    std::weak_ptr<Task> job;
    /// The version of the subscription that is indexed. If it is null, any event may match.
    std::shared_ptr<const Webhook> webhook{};
    /// What may match before `scanned_`, in order.
    std::vector<Range> matched{};
    bool must_wake = false;
  };
  using Members = std::vector<Member*>;

  Deadline step() override;
  /// Returns whether there is more to read.
  bool scan();
  void index(const ConfigSnapshotPtr& snapshot) REQUIRES(mutex_);
  const Members& members_for(const Event& event) REQUIRES(mutex_);
  void note_for_all(Range range) REQUIRES(mutex_);
  void plan_to_wake(Member& member) REQUIRES(mutex_);
  void plan_periodic_wakes() REQUIRES(mutex_);

  ConfigCache& config_;
  const std::shared_ptr<EventLog> event_log_;

  Mutex mutex_;
  std::map<std::string, Member> members_ GUARDED_BY(mutex_);
  /// Every event before this Seq has been matched. It is 0 before the first step.
  std::uint64_t scanned_ GUARDED_BY(mutex_) = 0;
  Members to_wake_ GUARDED_BY(mutex_);

  /// The snapshot that the index was last checked against. Null after a member was added.
  ConfigSnapshotPtr indexed_ GUARDED_BY(mutex_);
  /// The members that name exact channels only, by channel, and all the others.
  std::unordered_map<std::string_view, Members> by_channel_ GUARDED_BY(mutex_);
  Members unindexed_ GUARDED_BY(mutex_);
  std::set<std::string_view> named_sources_ GUARDED_BY(mutex_);
  /// The results of `members_for`, by channel and source.
  std::unordered_map<std::string, Members> cache_ GUARDED_BY(mutex_);
  std::size_t cache_cost_ GUARDED_BY(mutex_) = 0;
  std::string cache_key_ GUARDED_BY(mutex_);

  Deadline next_periodic_wake_ GUARDED_BY(mutex_);
  /// The idle subscription that was woken last.
  std::string last_idle_woken_ GUARDED_BY(mutex_);
};

}  // namespace busway::service
