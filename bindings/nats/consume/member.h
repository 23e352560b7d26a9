#pragma once

#include <atomic>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <span>

#include "bindings/nats/consume/frame_assembler.h"
#include "bindings/nats/consume/frame_batch.h"
#include "bindings/nats/consume/group_membership.h"
#include "bindings/nats/consume/session.h"
#include "bindings/nats/groups/backlog.h"
#include "bindings/nats/groups/lease.h"
#include "bus/delivery/subscriber.h"
#include "jetstream/puller.h"

namespace busway::nats {

/// Pulls frames from a name's consumer, has their events handled in order, and settles them.
class Member final : public Subscriber {
 public:
  /// Joins the name. Throws Error.
  Member(SubscriberConfig config, std::shared_ptr<Session> session);

  /// The session's timer: keeps held frames alive, and records progress inside slow ones.
  void tick();

  bool wait_caught_up(Deadline deadline, bool with_other_buses) override;
  void wake() override;

 private:
  /// A member holds about this much work, and leaves the rest to the others of its name.
  static constexpr std::chrono::milliseconds horizon{50};
  static constexpr std::size_t max_frames_per_pull = 1024;

  void run() override;
  void leave() override;
  void finish_accepted(Deadline deadline) override;
  std::uint64_t unfinished() override;
  void report(SubscriberStats& stats) override;

  [[nodiscard]] jetstream::Api api(std::chrono::milliseconds timeout);
  [[nodiscard]] bool may_work();
  void step();
  void begin();
  void review_resumption();
  void stand_by();
  void look_after_consumer();
  void tell_of_gap(std::uint64_t before);

  void request_frames();
  void receive_frames();
  [[nodiscard]] std::chrono::milliseconds time_to_listen();
  [[nodiscard]] std::size_t room_for_work();

  void start_work();
  std::optional<FrameBatch::Frame> admit(ReceivedFrame received);
  void try_to_record(const jetstream::Api& api, const jetstream::MessageId& frame,
                     const records::Checkpoint& position);
  bool dead_letter_frame(const FrameBatch::Frame& frame);
  void run_carefully(FrameBatch& work);
  void retire_finished_work();
  void acknowledge(std::span<const FrameBatch::Frame> frames);
  void hand_back();

  /// Calls `function` with an Api until it throws no Error. False when the member halts first.
  bool persist(const std::function<void(const jetstream::Api&)>& function);
  void note_error(const Error& error);
  bool has_settled(const jetstream::Api& api, std::uint64_t through, bool thoroughly);
  Backlog backlog(std::uint64_t through, std::chrono::milliseconds timeout);

  const std::shared_ptr<Session> session_;
  NamespaceClient& client_;
  GroupMembership membership_;
  jetstream::Connection& pull_connection_;
  jetstream::Puller puller_;
  FrameAssembler assembler_;
  double events_per_frame_ = 1;
  Clock::time_point checked_at_ = Clock::now();
  Clock::time_point reviewed_at_ = Clock::now();
  std::uint64_t checked_generation_;
  bool has_begun_ = false;
  bool must_check_ = false;
  /// The lease has not been held at some point since all was last handed back.
  bool lapsed_ = false;
  bool acknowledged_since_check_ = false;
  std::string reported_error_;
  std::size_t running_events_ = 0;
  std::size_t running_bytes_ = 0;

  std::atomic<bool> listening_ = false;
  std::atomic<bool> woken_ = false;
  /// A sequence.
  std::atomic<std::uint64_t> last_acknowledged_ = 0;
  std::atomic<std::uint64_t> gaps_ = 0;
  std::atomic<std::uint64_t> waiting_events_ = 0;

  /// Guards these against the timer and against callers. The member's own thread reads them freely.
  std::mutex mutex_;
  std::list<FrameBatch> running_;
  std::unique_ptr<Lease> lease_;
  std::optional<std::uint64_t> left_behind_;
};

}  // namespace busway::nats
