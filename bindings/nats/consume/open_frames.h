#pragma once

#include <list>
#include <span>

#include "base/mutex.h"
#include "bindings/nats/consume/frame_batch.h"
#include "bindings/nats/consume/group_membership.h"
#include "bindings/nats/consume/server_calls.h"
#include "bindings/nats/group_state/backlog.h"

namespace busway::nats {

/// The frames whose events a leader has given to its dispatcher. It checkpoints the slow ones, and
/// acknowledges each batch when all its events are settled. Only `feed` uses it, except where a
/// call says otherwise.
class OpenFrames {
 public:
  OpenFrames(NamespaceClient& client, jetstream::Puller& puller, GroupMembership& membership,
             ServerCalls& calls, bool keeps_checkpoints)
      : client_(client),
        puller_(puller),
        membership_(membership),
        calls_(calls),
        keeps_checkpoints_(keeps_checkpoints) {}

  /// Takes over the one batch in the list.
  FrameBatch& add(std::list<FrameBatch>& batch);
  /// False when no batch was finished.
  bool acknowledge_finished();
  void acknowledge(std::span<const FrameBatch::Frame> frames);
  /// Deletes the checkpoints of acknowledged frames, if that is due. They go together, because
  /// deleting them one by one would slow a group most when it is behind. No frame that an earlier
  /// leader checkpointed may still be on its way.
  void erase_old_checkpoints(bool is_leaving);
  /// Stores a checkpoint which says that the event at this index is about to be tried, and for
  /// which time in a row. Throws Error.
  void record_suspect(FrameBatch& batch, std::size_t index, std::uint32_t strikes,
                      const jetstream::Api& api);
  /// From now on, the batch is checkpointed and acknowledged like any other.
  void end_poison_search(FrameBatch& batch) {
    const MutexLock lock(mutex_);
    batch.may_have_poison = false;
  }
  /// When no handler runs any more: checkpoints what is settled, and returns every frame to the
  /// server.
  void give_back_all();

  [[nodiscard]] std::size_t bytes() const { return bytes_; }

  // Any thread.
  void checkpoint_slow_batches();
  /// Counts the unsettled events, and adds the settled ones to `query`.
  Backlog count_unsettled(BacklogQuery* query = nullptr) const;
  [[nodiscard]] std::uint64_t frame_count() const;
  /// About how many events the recent frames had, on average.
  [[nodiscard]] double events_per_frame() const { return events_per_frame_; }
  /// The sequence of the frame that was acknowledged last.
  [[nodiscard]] std::uint64_t last_acknowledged() const { return last_acknowledged_; }

 private:
  NamespaceClient& client_;
  jetstream::Puller& puller_;
  GroupMembership& membership_;
  ServerCalls& calls_;
  const bool keeps_checkpoints_;
  std::size_t bytes_ = 0;
  bool has_old_checkpoints_ = false;
  Deadline next_erasure_;
  std::atomic<std::uint64_t> last_acknowledged_ = 0;
  /// Sums in which earlier batches count less and less.
  double recent_events_ = 0;
  double recent_frames_ = 0;
  std::atomic<double> events_per_frame_ = 1;
  /// It also guards the frames' checkpoints.
  mutable Mutex mutex_;
  std::list<FrameBatch> batches_ GUARDED_BY(mutex_);
};

}  // namespace busway::nats
