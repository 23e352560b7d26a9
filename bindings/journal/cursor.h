#pragma once

#include <deque>
#include <list>
#include <optional>

#include "bindings/journal/block_store.h"
#include "bindings/journal/position.h"
#include "bus/delivery/subscriber.h"

namespace busway::journal {

/// Events that a cursor has read.
struct OpenBatch {
  Batch batch;
  /// One for each event.
  std::vector<std::uint64_t> sequences;
  /// The events may borrow their data.
  std::vector<BlockPtr> blocks;
  std::size_t bytes = 0;
  /// What the members listed when the events were read.
  std::shared_ptr<const std::vector<std::string>> channels;
  /// A block that could not be decoded. Such a batch has no events.
  BlockPtr damaged;
};

/// One consumer group's record, and its way through the journal. It reads only the channels that a
/// running member lists. Thread-safe, but only one thread at a time may take and release batches.
class Cursor {
 public:
  Cursor(BlockStore& blocks, records::Group record);

  /// The record as of this moment.
  [[nodiscard]] records::Group snapshot() const;
  /// Changes the record. `change` does not see the events of open batches, which stay as they are.
  void update(const std::function<void(records::Group&)>& change);
  void set_suspect(std::uint64_t sequence, std::uint32_t strikes);

  /// The first member leads. `channels` are those that the members take between them.
  void set_members(std::vector<std::weak_ptr<Subscriber>> members,
                   std::vector<std::string> channels);
  [[nodiscard]] std::vector<std::shared_ptr<Subscriber>> members() const;
  /// The record, with only the patterns that the members take.
  [[nodiscard]] records::Group snapshot_of_taken_channels() const;

  /// Reads on, and returns the batch, which may be empty. It stays open until `release`. Returns
  /// null at the end of the journal, and the leader is then woken by the next event for it. Throws
  /// Error.
  OpenBatch* take(std::size_t max_events);
  void release(const OpenBatch& batch);
  /// When the group has no member left: its unsettled events are to be read again.
  [[nodiscard]] std::list<OpenBatch> release_all();

  /// Call after each commit.
  void on_appended(std::span<const BlockPtr> blocks);

  /// Every event before this sequence that the members take is settled.
  [[nodiscard]] std::uint64_t first_unsettled() const;
  /// How often trimming has removed events that it had not reached.
  [[nodiscard]] std::uint64_t gaps() const { return gaps_; }

 private:
  /// What the cursor does with the events of one channel.
  struct ChannelPlan {
    std::uint64_t unread_from;
    bool is_taken;
  };

  [[nodiscard]] records::Group record_with_unread() const REQUIRES(mutex_);
  /// Goes back to the first event that is pending and not in an open batch.
  void rewind(records::Group record) REQUIRES(mutex_);
  /// Loads nothing if the cursor is rewound meanwhile.
  void load_blocks() REQUIRES(mutex_);
  /// Returns whether it has reached the block's end.
  bool read_block(const BlockPtr& block, OpenBatch& open, std::size_t max_events) REQUIRES(mutex_);
  bool wants(std::uint64_t sequence, const Event& event) REQUIRES(mutex_);
  const ChannelPlan& plan_for(std::string_view channel) REQUIRES(mutex_);
  /// How many of the block's bytes are on channels that the members take.
  std::size_t taken_bytes(const Block& block) REQUIRES(mutex_);
  void advance_to(std::uint64_t sequence) REQUIRES(mutex_);
  [[nodiscard]] bool takes(const records::Group::Channel& channel) const REQUIRES(mutex_);

  BlockStore& blocks_;
  std::atomic<std::uint64_t> gaps_ = 0;

  mutable Mutex mutex_;
  /// As of the last rewind. Its `unfinished` has only events that no member takes.
  records::Group record_ GUARDED_BY(mutex_);
  std::vector<std::weak_ptr<Subscriber>> members_ GUARDED_BY(mutex_);
  std::shared_ptr<const std::vector<std::string>> member_channels_ GUARDED_BY(mutex_) =
      std::make_shared<std::vector<std::string>>();
  ChannelMap<ChannelPlan> plans_ GUARDED_BY(mutex_);
  std::uint64_t rewinds_ GUARDED_BY(mutex_) = 0;

  /// The next sequence to look at.
  std::uint64_t next_ GUARDED_BY(mutex_) = never;
  /// Unfinished events that are still ahead.
  std::deque<std::uint64_t> to_reread_ GUARDED_BY(mutex_);
  std::deque<BlockPtr> loaded_ GUARDED_BY(mutex_);
  /// Within the first of the loaded blocks.
  std::optional<BlockReader> reader_ GUARDED_BY(mutex_);
  std::list<OpenBatch> open_ GUARDED_BY(mutex_);
  bool is_at_end_ GUARDED_BY(mutex_) = false;
};

}  // namespace busway::journal
