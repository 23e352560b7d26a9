#pragma once

#include <memory>
#include <optional>

#include "bindings/nats/consume/follower.h"
#include "bindings/nats/consume/group_progress.h"
#include "bindings/nats/consume/leader.h"
#include "bindings/nats/consume/session.h"
#include "bus/delivery/subscriber.h"

namespace busway::nats {

/// A member of a consumer group on JetStream. It is the group's Leader while it holds the lease,
/// and otherwise a Follower, or in an exclusive group a standby that does nothing.
class Member final : public Subscriber {
 public:
  /// Joins the group. Throws Error.
  Member(SubscriberConfig config, std::shared_ptr<Session> session);
  Member(const Member&) = delete;
  Member& operator=(const Member&) = delete;
  ~Member() override;

  /// The session's timer calls this.
  void tick();

  bool wait_caught_up(Deadline deadline, bool with_other_buses) override;
  void wake() override { signal_.notify(); }

 private:
  void feed() override;
  void leave() override;
  void finish_accepted(Deadline deadline) override;
  std::uint64_t unfinished() override;
  void report(SubscriberStats& stats) override;
  bool estimate(SubscriberStats& stats) override;

  void stop_for(const MissingKey& error);
  void begin_term(std::shared_ptr<const Term> term);
  void end_term();
  void on_message(members::Message& message, const std::string& sender);
  [[nodiscard]] std::shared_ptr<Leader> leader() const;
  std::optional<ParkingSummary> parking_summary(std::chrono::milliseconds timeout);

  const std::shared_ptr<Session> session_;
  GroupMembership membership_;
  jetstream::Connection& pull_connection_;
  jetstream::Puller puller_;
  FeedSignal signal_;
  ServerCalls calls_;
  ConsumerWatch watch_;
  OpenFrames open_frames_;
  GroupProgress progress_;
  /// These three are null for a subscriber without a group, and the follower also for a standby.
  std::shared_ptr<Mailbox> mailbox_;
  std::unique_ptr<Follower> follower_;
  std::unique_ptr<Lease> lease_;

  std::atomic<bool> lacks_key_ = false;

  /// Only `feed` and `leave` replace `leader_`, so they read it without the lock.
  mutable Mutex mutex_;
  std::shared_ptr<Leader> leader_;
  /// Set when the member has left.
  std::optional<std::uint64_t> left_unfinished_ GUARDED_BY(mutex_);
};

}  // namespace busway::nats
