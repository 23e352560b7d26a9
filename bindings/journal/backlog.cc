#include "bindings/journal/backlog.h"

#include <cmath>

#include "base/stored_record.h"

namespace busway::journal {
namespace {

void count_unread(const Block& block, const records::Group& group, Backlog& backlog) {
  if (!block.is_for(group.name())) return;
  if (!block.data.empty() && block.damage.empty() && is_partly_read(block, group)) {
    for (BlockReader reader(block); reader.next();) {
      if (reader.sequence() < unread_from(group, reader.event().type())) continue;
      ++backlog.events;
      backlog.bytes += reader.event().protobuf().size();
    }
    return;
  }
  for (const auto& channel : block.header.channels()) {
    if (unread_from(group, channel.name()) > block.header.last()) continue;
    backlog.events += channel.events();
    backlog.bytes += channel.bytes();
  }
}

void count_block(const Block& block, const records::Group& group, Backlog& backlog) {
  count_unread(block, group, backlog);
  const records::BlockHeader& header = block.header;
  if (const std::size_t unfinished = count_unfinished(group, header.first(), header.last())) {
    backlog.events += unfinished;
    backlog.bytes +=
        block.event_bytes() * unfinished / std::max<std::uint64_t>(block.event_count(), 1);
  }
  if (backlog.events > 0 && !backlog.oldest.is_set())
    backlog.oldest = from_unix_nanos(header.stored_unix_nanos());
}

// Without the key, a block that is partly read counts as a whole.
std::vector<BlockPtr> read_to_count(BlockStore& blocks, std::uint64_t from,
                                    const records::Group& group) {
  try {
    return blocks.read(from, [&](const Block& block) { return is_partly_read(block, group); });
  } catch (const MissingKey&) {
    return blocks.read(from, [](const Block&) { return false; });
  }
}

}  // namespace

bool is_partly_read(const Block& block, const records::Group& group) {
  return std::ranges::any_of(block.header.channels(), [&](const auto& channel) {
    const std::uint64_t from = unread_from(group, channel.name());
    return from > block.header.first() && from <= block.header.last();
  });
}

Backlog measure_backlog(BlockStore& blocks, const records::Group& group, std::size_t most_blocks) {
  Backlog backlog;
  const std::uint64_t last = blocks.last();
  std::uint64_t first = first_pending(group);
  std::uint64_t next = first;
  for (std::size_t counted = 0; next <= last && counted < most_blocks;) {
    const std::vector<BlockPtr> some = read_to_count(blocks, next, group);
    if (some.empty()) return backlog;
    if (counted == 0) first = std::max(first, some.front()->header.first());
    for (const BlockPtr& block : some) count_block(*block, group, backlog);
    counted += some.size();
    next = some.back()->header.last() + 1;
  }
  if (next <= last) {
    const double scale = static_cast<double>(last + 1 - first) / static_cast<double>(next - first);
    backlog.events = std::llround(static_cast<double>(backlog.events) * scale);
    backlog.bytes = std::llround(static_cast<double>(backlog.bytes) * scale);
  }
  return backlog;
}

}  // namespace busway::journal
