#pragma once

#include <deque>
#include <span>

#include "bindings/journal/block.h"
#include "bindings/journal/storage.h"

namespace busway::journal {

/// The journal's events. The newest blocks are also kept in memory, so a group that keeps up never
/// reads the disk. Thread-safe. Every call throws Error.
class BlockStore {
 public:
  /// What a block counts toward the size limit besides its header and data.
  static constexpr std::uint64_t row_overhead = 32;

  explicit BlockStore(Storage& storage);

  /// The sequence of the newest event that was ever stored.
  [[nodiscard]] std::uint64_t last() const { return last_; }
  [[nodiscard]] std::uint64_t bytes() const { return bytes_; }
  [[nodiscard]] std::uint64_t events() const { return events_; }

  /// Gives the blocks their sequences, and returns once they are on disk. One thread at a time may
  /// call it.
  std::vector<BlockPtr> append(std::span<BlockWriter> writers);

  using NeedsData = std::function<bool(const Block&)>;
  /// Returns the next few blocks that end at or after `from`. Those for which `needs_data` is false
  /// may have only their headers.
  std::vector<BlockPtr> read(std::uint64_t from, const NeedsData& needs_data);
  /// The same without the blocks in memory, which trimming does not change.
  std::vector<BlockPtr> read_stored(std::uint64_t from, const NeedsData& needs_data);
  /// The sequence at which the oldest block begins that was stored at or after the time.
  std::uint64_t first_since(std::int64_t unix_nanos);

  /// Replaces stored blocks with the same sequences. A block that has no channels is deleted.
  void replace(std::span<const BlockPtr> blocks);

 private:
  std::vector<BlockPtr> read_recent(std::uint64_t from);
  void decode(Block& block) const;
  void remember(std::span<const BlockPtr> blocks);

  Storage& storage_;
  std::atomic<std::uint64_t> last_ = 0;
  std::atomic<std::uint64_t> bytes_ = 0;
  std::atomic<std::uint64_t> events_ = 0;
  std::size_t rows_since_totals_ = 0;

  Mutex mutex_;
  std::deque<BlockPtr> recent_ GUARDED_BY(mutex_);
  std::size_t recent_bytes_ GUARDED_BY(mutex_) = 0;
};

}  // namespace busway::journal
