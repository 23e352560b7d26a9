#include "bindings/journal/cursor.h"

#include <algorithm>

#include "base/pattern.h"

namespace busway::journal {
namespace {

constexpr std::size_t most_batch_bytes = mebibyte;
constexpr std::size_t most_channel_plans = 16'384;

void add_unsettled(const OpenBatch& open, records::Group& record) {
  for (std::size_t i = 0; i < open.sequences.size(); ++i) {
    if (!open.batch.is_settled(i)) record.add_unfinished(open.sequences[i]);
  }
  if (open.damaged) record.add_unfinished(open.damaged->header.last());
}

void sort_unfinished(records::Group& record) {
  std::sort(record.mutable_unfinished()->begin(), record.mutable_unfinished()->end());
}

}  // namespace

Cursor::Cursor(BlockStore& blocks, records::Group record) : blocks_(blocks) {
  const MutexLock lock(mutex_);
  rewind(std::move(record));
}

bool Cursor::takes(const records::Group::Channel& channel) const {
  return std::ranges::any_of(*member_channels_, [&](const std::string& listed) {
    return covers(listed, channel.pattern());
  });
}

records::Group Cursor::record_with_unread() const {
  records::Group record = record_;
  record.mutable_unfinished()->Add(to_reread_.begin(), to_reread_.end());
  for (auto& channel : *record.mutable_channels()) {
    if (takes(channel)) channel.set_next(std::max(channel.next(), next_));
  }
  return record;
}

records::Group Cursor::snapshot() const {
  MutexLock lock(mutex_);
  records::Group record = record_with_unread();
  for (const OpenBatch& open : open_) add_unsettled(open, record);
  lock.unlock();
  sort_unfinished(record);
  return record;
}

records::Group Cursor::snapshot_of_taken_channels() const {
  records::Group record = snapshot();
  auto& channels = *record.mutable_channels();
  const MutexLock lock(mutex_);
  for (auto channel = channels.begin(); channel != channels.end();)
    channel = takes(*channel) ? std::next(channel) : channels.erase(channel);
  return record;
}

void Cursor::rewind(records::Group record) {
  record_ = std::move(record);
  to_reread_.assign(record_.unfinished().begin(), record_.unfinished().end());
  record_.clear_unfinished();
  next_ = to_reread_.empty() ? never : to_reread_.front();
  for (const auto& channel : record_.channels()) {
    if (takes(channel)) next_ = std::min(next_, channel.next());
  }
  plans_.clear();
  reader_.reset();
  loaded_.clear();
  is_at_end_ = false;
  ++rewinds_;
}

void Cursor::update(const std::function<void(records::Group&)>& change) {
  const MutexLock lock(mutex_);
  records::Group record = record_with_unread();
  change(record);
  rewind(std::move(record));
}

void Cursor::set_suspect(std::uint64_t sequence, std::uint32_t strikes) {
  const MutexLock lock(mutex_);
  record_.set_suspect(sequence);
  record_.set_strikes(strikes);
}

void Cursor::set_members(std::vector<std::weak_ptr<Subscriber>> members,
                         std::vector<std::string> channels) {
  const MutexLock lock(mutex_);
  members_ = std::move(members);
  if (channels == *member_channels_) return;
  records::Group record = record_with_unread();
  member_channels_ = std::make_shared<const std::vector<std::string>>(std::move(channels));
  rewind(std::move(record));
}

std::vector<std::shared_ptr<Subscriber>> Cursor::members() const {
  std::vector<std::shared_ptr<Subscriber>> members;
  const MutexLock lock(mutex_);
  for (const auto& weak : members_) {
    if (auto member = weak.lock()) members.push_back(std::move(member));
  }
  return members;
}

const Cursor::ChannelPlan& Cursor::plan_for(std::string_view channel) {
  if (const auto known = plans_.find(channel); known != plans_.end()) return known->second;
  if (plans_.size() >= most_channel_plans) plans_.clear();
  ChannelPlan plan{unread_from(record_, channel), false};
  for (const auto& listed : record_.channels())
    plan.is_taken = plan.is_taken || (matches(listed.pattern(), channel) && takes(listed));
  return plans_.emplace(channel, plan).first->second;
}

std::size_t Cursor::taken_bytes(const Block& block) {
  std::size_t bytes = 0;
  if (!block.is_for(record_.name())) return bytes;
  for (const auto& channel : block.header.channels())
    bytes += plan_for(channel.name()).is_taken ? channel.bytes() : 0;
  return bytes;
}

// An unfinished event that is missing was settled and trimmed after the last checkpoint.
void Cursor::advance_to(std::uint64_t sequence) {
  next_ = std::max(next_, sequence);
  while (!to_reread_.empty() && to_reread_.front() < next_) to_reread_.pop_front();
}

bool Cursor::wants(std::uint64_t sequence, const Event& event) {
  if (sequence < next_) return false;
  advance_to(sequence);
  const bool is_unfinished = !to_reread_.empty() && to_reread_.front() == sequence;
  advance_to(sequence + 1);
  const ChannelPlan& plan = plan_for(event.type());
  if (!plan.is_taken) {
    if (is_unfinished && plan.unread_from != never) record_.add_unfinished(sequence);
    return false;
  }
  return (is_unfinished || sequence >= plan.unread_from) &&
         (record_.tenant().empty() || record_.tenant() == event.tenant());
}

bool Cursor::read_block(const BlockPtr& block, OpenBatch& open, std::size_t max_events) {
  advance_to(block->header.first());
  const std::size_t bytes = taken_bytes(*block);
  if (bytes == 0 && (to_reread_.empty() || to_reread_.front() > block->header.last())) return true;
  if (!block->damage.empty()) {
    if (open.sequences.empty()) open.damaged = block;
    return open.sequences.empty();
  }
  // A few events must not keep a large block in memory.
  const bool borrows = 2 * bytes >= block->data.size() && record_.tenant().empty();
  if (borrows) open.blocks.push_back(block);
  if (!reader_) reader_.emplace(*block);
  while (open.sequences.size() < max_events && open.bytes < most_batch_bytes) {
    if (!reader_->next()) return true;
    const Event& event = reader_->event();
    if (!wants(reader_->sequence(), event)) continue;
    open.batch.events.push_back(borrows ? EventAccess::borrow(event) : Event(event));
    open.sequences.push_back(reader_->sequence());
    open.bytes += event.protobuf().size();
  }
  return false;
}

// The lock is released while the disk is read, so that no publisher waits for that.
void Cursor::load_blocks() {
  const std::uint64_t rewinds = rewinds_;
  const std::uint64_t from = next_;
  const std::uint64_t last = blocks_.last();
  const std::uint64_t last_to_reread = to_reread_.empty() ? 0 : to_reread_.back();
  const auto channels = member_channels_;
  std::vector<BlockPtr> blocks;
  {
    const MutexUnlock unlocked(mutex_);
    blocks = blocks_.read(from, [&](const Block& block) {
      return block.header.first() <= last_to_reread ||
             std::ranges::any_of(block.header.channels(), [&](const auto& channel) {
               return matches_any(*channels, channel.name());
             });
    });
  }
  if (rewinds != rewinds_) return;
  loaded_.assign(blocks.begin(), blocks.end());
  if (blocks.empty() || blocks.front()->header.first() > from) ++gaps_;
  if (blocks.empty()) advance_to(last + 1);
}

OpenBatch* Cursor::take(std::size_t max_events) {
  const MutexLock lock(mutex_);
  while (loaded_.empty()) {
    is_at_end_ = next_ > blocks_.last();
    if (is_at_end_) return nullptr;
    load_blocks();
  }
  OpenBatch& open = open_.emplace_back();
  const std::size_t expected =
      std::min<std::uint64_t>(max_events, loaded_.back()->header.last() + 1 - next_);
  open.batch.events.reserve(expected);
  open.sequences.reserve(expected);
  open.channels = member_channels_;
  for (; !loaded_.empty() && !open.damaged && read_block(loaded_.front(), open, max_events);
       loaded_.pop_front()) {
    reader_.reset();
    advance_to(loaded_.front()->header.last() + 1);
  }
  open.batch.begin();
  return &open;
}

void Cursor::release(const OpenBatch& batch) {
  // It is freed after the lock is released.
  std::list<OpenBatch> released;
  const MutexLock lock(mutex_);
  released.splice(released.end(), open_,
                  std::ranges::find(open_, &batch, [](const OpenBatch& any) { return &any; }));
}

std::list<OpenBatch> Cursor::release_all() {
  const MutexLock lock(mutex_);
  records::Group record = record_with_unread();
  for (const OpenBatch& open : open_) add_unsettled(open, record);
  sort_unfinished(record);
  rewind(std::move(record));
  return std::exchange(open_, {});
}

void Cursor::on_appended(std::span<const BlockPtr> blocks) {
  MutexLock lock(mutex_);
  if (!is_at_end_ || members_.empty()) return;
  for (const BlockPtr& block : blocks) {
    if (block->header.last() < next_) continue;
    if (taken_bytes(*block) == 0) {
      advance_to(block->header.last() + 1);
      continue;
    }
    is_at_end_ = false;
    const std::shared_ptr<Subscriber> leader = members_.front().lock();
    lock.unlock();
    if (leader) leader->wake();
    return;
  }
}

std::uint64_t Cursor::first_unsettled() const {
  const MutexLock lock(mutex_);
  std::uint64_t first = next_;
  for (const OpenBatch& open : open_) {
    if (open.damaged) first = std::min(first, open.damaged->header.first());
    for (std::size_t i = 0; i < open.sequences.size() && open.sequences[i] < first; ++i) {
      if (!open.batch.is_settled(i)) first = open.sequences[i];
    }
  }
  return first;
}

}  // namespace busway::journal
