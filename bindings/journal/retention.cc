#include "bindings/journal/retention.h"

#include "bindings/journal/backlog.h"

namespace busway::journal {
namespace {

enum class Pending : std::uint8_t { none, some, all };

// It goes by the header, so `some` means that only the events can tell.
Pending pending_in(const Block& block, const std::map<std::string, records::Group>& groups) {
  const records::BlockHeader& header = block.header;
  bool is_any = false;
  bool is_all = true;
  for (const auto& channel : header.channels()) {
    std::uint64_t from = never;
    for (const auto& [name, group] : groups) {
      if (block.is_for(name)) from = std::min(from, unread_from(group, channel.name()));
    }
    is_any = is_any || from <= header.last();
    is_all = is_all && from <= header.first();
  }
  if (is_all) return Pending::all;
  for (const auto& [name, group] : groups)
    is_any = is_any || count_unfinished(group, header.first(), header.last()) > 0;
  return is_any ? Pending::some : Pending::none;
}

// Returns null if every event is pending.
BlockPtr with_only_pending(const Block& block,
                           const std::map<std::string, records::Group>& groups) {
  BlockWriter writer;
  bool is_shorter = false;
  for (BlockReader reader(block); reader.next();) {
    const auto has_it = [&](const auto& group) {
      return is_pending(group.second, reader.sequence(), reader.event().type());
    };
    if (std::ranges::none_of(groups, has_it)) {
      is_shorter = true;
      continue;
    }
    writer.skip(reader.sequence() - block.header.first() - writer.sequences());
    writer.add(reader.event());
  }
  records::BlockHeader header = block.header;
  header.mutable_channels()->Swap(writer.block->header.mutable_channels());
  writer.block->header = std::move(header);
  return is_shorter ? writer.block : nullptr;
}

// The sequences in which a group may have settled events between two of its snapshots.
std::pair<std::uint64_t, std::uint64_t> settled_range(const records::Group& before,
                                                      const records::Group& now) {
  std::uint64_t first = never;
  std::uint64_t last = 0;
  for (const auto& old : before.channels()) {
    const auto same =
        std::ranges::find(now.channels(), old.pattern(), &records::Group::Channel::pattern);
    const bool is_dropped = same == now.channels().end() || same->owed_from() != old.owed_from();
    if (is_dropped) return {1, never};
    if (same->next() == old.next()) continue;
    first = std::min(first, old.next());
    last = std::max(last, same->next());
  }
  for (const std::uint64_t sequence : before.unfinished()) {
    if (count_unfinished(now, sequence, sequence) > 0) continue;
    first = std::min(first, sequence);
    last = std::max(last, sequence);
  }
  return {first, last};
}

}  // namespace

std::uint64_t Retention::examine(std::uint64_t from, const Snapshots& groups, const Stop& stop) {
  // Each commit stays small, so that publishers do not wait long behind it.
  constexpr std::uint64_t most_freed_at_once = 8 * mebibyte;
  const auto needs_data = [&](const Block& block) {
    return !stop(block, 0) && pending_in(block, groups) == Pending::some;
  };
  for (bool is_done = false; !is_done;) {
    const std::vector<BlockPtr> blocks = blocks_.read_stored(from, needs_data);
    is_done = blocks.empty();
    std::vector<BlockPtr> changed;
    std::uint64_t freed = 0;
    for (const BlockPtr& block : blocks) {
      is_done = freed == 0 && stop(*block, 0);
      if (is_done || freed >= most_freed_at_once || stop(*block, freed)) break;
      const Pending pending = pending_in(*block, groups);
      if (pending == Pending::some && block->data.empty()) break;
      from = block->header.last() + 1;
      BlockPtr rest;
      if (pending == Pending::none) {
        auto empty = std::make_shared<Block>();
        empty->header.set_last(block->header.last());
        rest = std::move(empty);
      } else if (pending == Pending::some && block->damage.empty()) {
        rest = with_only_pending(*block, groups);
      }
      if (!rest) continue;
      freed += block->event_bytes() - rest->event_bytes();
      changed.push_back(std::move(rest));
    }
    blocks_.replace(changed);
  }
  return from;
}

void Retention::examine_again(const Snapshots& groups) {
  for (const auto& [name, before] : examined_for_) {
    const auto now = groups.find(name);
    const auto [first, last] =
        settled_range(before, now == groups.end() ? records::Group() : now->second);
    const std::uint64_t through = std::min(last, examined_to_ - 1);
    if (first > through) continue;
    examine(first, groups, [through](const Block& block, std::uint64_t /*freed*/) {
      return block.header.first() > through;
    });
  }
  examined_for_ = groups;
}

void Retention::trim(std::uint64_t target_bytes, const std::stop_token& stop) {
  const MutexLock lock(mutex_);
  const std::unique_lock no_new_channels = groups_.hold_channels();
  Snapshots groups;
  for (const GroupPtr& group : groups_.stored()) groups[group->name] = group->cursor.snapshot();
  examine_again(groups);
  const records::Settings settings = storage_.settings();
  const std::int64_t now = unix_nanos(Time::now());
  examined_to_ = examine(examined_to_, groups, [&](const Block& block, std::uint64_t freed) {
    const std::int64_t age_millis = (now - block.header.stored_unix_nanos()) / 1'000'000;
    const bool is_old = settings.has_history_millis() && age_millis > settings.history_millis();
    return stop.stop_requested() || (!is_old && blocks_.bytes() <= freed + target_bytes);
  });
}

GroupPtr Retention::largest_backlog() {
  const MutexLock lock(mutex_);
  if (bytes_when_measured_ == blocks_.bytes() && Clock::now() < measure_again_at_)
    return largest_.lock();
  bytes_when_measured_ = blocks_.bytes();
  largest_.reset();
  std::uint64_t most = 0;
  for (const GroupPtr& group : groups_.stored()) {
    const std::uint64_t bytes = measure_backlog(blocks_, group->cursor.snapshot()).bytes;
    if (bytes <= most) continue;
    most = bytes;
    largest_ = group;
  }
  measure_again_at_ = deadline_after(std::chrono::seconds(1));
  return largest_.lock();
}

}  // namespace busway::journal
