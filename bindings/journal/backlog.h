#pragma once

#include "bindings/journal/block_store.h"
#include "bindings/journal/position.h"

namespace busway::journal {

/// A group's pending events, those of every tenant included. Parked events are not among them.
struct Backlog {
  std::uint64_t events = 0;
  /// About how many, before compression.
  std::uint64_t bytes = 0;
  /// When the oldest was stored.
  Time oldest{};
};

inline constexpr std::size_t blocks_for_count = 20'000;
inline constexpr std::size_t blocks_for_estimate = 256;

/// It is exact for up to so many blocks, and an estimate beyond that. Throws Error.
Backlog measure_backlog(BlockStore& blocks, const records::Group& group,
                        std::size_t most_blocks = blocks_for_count);

/// Whether some of the block's events on one of its channels are pending and others may not be.
bool is_partly_read(const Block& block, const records::Group& group);

}  // namespace busway::journal
