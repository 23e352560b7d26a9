#include "service/log/overflow.h"

#include "service/log/overflow_block.h"

namespace busway::service {
namespace {

// Only a single event makes a larger block, so a block always fits in one NATS message.
constexpr std::size_t bytes_per_segment = mebibyte / 2;
// The keys and framing of a block's two records, and its entry in each node's memory.
constexpr std::uint64_t block_overhead = 512;
constexpr std::size_t most_cached_bytes = 2 * mebibyte;
constexpr std::size_t blocks_per_release = 64;

// Removes events from the front, up to the size of a segment.
std::span<const Overflow::OwedEvent> take_segment(std::span<const Overflow::OwedEvent>& events) {
  std::size_t count = 1;
  for (std::size_t bytes = events[0].entry->bytes().size(); count < events.size(); ++count) {
    bytes += events[count].entry->bytes().size();
    if (bytes > bytes_per_segment) break;
  }
  return std::exchange(events, events.subspan(count)).first(count);
}

}  // namespace

Overflow::Overflow(Store& store, const std::string& tenant, std::uint64_t log_limit,
                   std::uint64_t factor)
    : budget(log_limit * factor),
      space_to_keep_free(2 * log_limit),
      store_(store.open_overflow(tenant)) {}

// A block has only events with the same recipients, so no subscription keeps another's events.
void Overflow::add(std::span<const OwedEvent> events) {
  std::vector<Record> index_entries;
  std::vector<Record> blocks;
  while (!events.empty()) {
    const std::span<const OwedEvent> segment = take_segment(events);
    std::map<const Recipients*, std::vector<EntryPtr>> groups;
    for (const OwedEvent& event : segment) groups[event.recipients].push_back(event.entry);
    for (const auto& [recipients, entries] : groups) {
      std::string block = compress_block(entries);
      stored::OverflowIndexEntry entry;
      *entry.mutable_subscriptions() = {recipients->begin(), recipients->end()};
      entry.set_first_seq(entries.front()->seq);
      entry.set_last_seq(entries.back()->seq);
      entry.set_end_seq(segment.back().entry->seq + 1);
      entry.set_events(entries.size());
      entry.set_logged(entries.front()->logged());
      entry.set_bytes(block.size() + entry.ByteSizeLong() + block_overhead);
      const std::string key = OverflowIndex::key_of(entry);
      index_entries.push_back({key, 0, encode_record(std::move(entry))});
      blocks.push_back({key, 0, std::move(block)});
    }
  }
  // In this order, a crash leaves no block that `release` cannot find.
  store_->put(OverflowStore::Kind::index, index_entries);
  store_->put(OverflowStore::Kind::block, blocks);
}

Overflow::Page Overflow::read(const std::string& subscription, std::uint64_t from,
                              std::uint64_t log_first) {
  MutexLock lock(index_mutex_);
  if (indexed_before_ < log_first) {
    read_index();
    indexed_before_ = log_first;
  }
  const OverflowIndex::Selection selection = index_.select(subscription, from, log_first);
  lock.unlock();
  Page page{{}, selection.end};
  for (const std::string& key : selection.keys) {
    std::ranges::copy_if(load(key), std::back_inserter(page.entries), [&](const EntryPtr& entry) {
      return entry->seq >= from && entry->seq < page.next;
    });
  }
  std::ranges::sort(page.entries, {}, &Entry::seq);
  page.entries.erase(std::ranges::unique(page.entries, {}, &Entry::seq).begin(),
                     page.entries.end());
  return page;
}

std::vector<EntryPtr> Overflow::load(const std::string& key) {
  MutexLock lock(cache_mutex_);
  if (const auto found = std::ranges::find(cache_, key, &CachedBlock::key); found != cache_.end())
    return found->entries;
  lock.unlock();
  const std::string bytes = store_->get(OverflowStore::Kind::block, key);
  // Its move was interrupted. The log kept the events until a later move had stored them.
  if (bytes.empty()) return {};
  std::vector<EntryPtr> entries = decompress_block(bytes);
  std::size_t size = 0;
  for (const EntryPtr& entry : entries) size += sizeof(Entry) + entry->bytes().size();
  lock.lock();
  cache_.push_back({key, entries, size});
  for (cached_bytes_ += size; cached_bytes_ > most_cached_bytes; cache_.pop_front())
    cached_bytes_ -= cache_.front().bytes;
  return entries;
}

void Overflow::drop_cache() {
  const MutexLock lock(cache_mutex_);
  cache_.clear();
  cached_bytes_ = 0;
}

void Overflow::refresh() {
  const MutexLock lock(index_mutex_);
  read_index();
}

// A node is not told of the blocks that another has released, so it starts again whenever its
// index has doubled.
void Overflow::read_index() {
  const bool reloads = index_.size() >= reload_at_size_;
  OverflowIndex reloaded;
  OverflowIndex& target = reloads ? reloaded : index_;
  std::uint64_t revision = reloads ? 0 : revision_;
  for (std::vector<Record> page;
       !(page = store_->put_since(OverflowStore::Kind::index, revision)).empty();) {
    for (const Record& record : page) target.add(decode<stored::OverflowIndexEntry>(record.value));
    revision = page.back().revision;
  }
  revision_ = revision;
  if (!reloads) return;
  index_ = std::move(reloaded);
  reload_at_size_ = 2 * index_.size() + 1000;
}

OverflowUsage Overflow::measure(const BacklogStarts& starts) const {
  const MutexLock lock(index_mutex_);
  return index_.measure(starts, budget);
}

bool Overflow::release(const std::function<BacklogStarts()>& current_starts) {
  MutexLock lock(index_mutex_);
  read_index();
  const std::vector<std::string> keys = index_.take_unneeded(current_starts(), blocks_per_release);
  lock.unlock();
  if (keys.empty()) return false;
  try {
    store_->erase(OverflowStore::Kind::block, keys);
    store_->erase(OverflowStore::Kind::index, keys);
  } catch (const Error&) {
    lock.lock();
    reload_at_size_ = 0;
    throw;
  }
  return true;
}

stored::Gaps Overflow::gaps_of(const std::string& subscription) {
  return decode_or_default<stored::Gaps>(store_->get(OverflowStore::Kind::gaps, subscription));
}

std::map<std::string, stored::Gaps> Overflow::all_gaps() {
  std::map<std::string, stored::Gaps> gaps;
  std::uint64_t revision = 0;
  for (std::vector<Record> page;
       !(page = store_->put_since(OverflowStore::Kind::gaps, revision)).empty();) {
    for (const Record& record : page) gaps[record.key] = decode<stored::Gaps>(record.value);
    revision = page.back().revision;
  }
  return gaps;
}

void Overflow::put_gaps(const std::string& subscription, const stored::Gaps& gaps) {
  const Record record{subscription, 0, encode_record(gaps)};
  store_->put(OverflowStore::Kind::gaps, {&record, 1});
}

void Overflow::erase_gaps(const std::string& subscription) {
  store_->erase(OverflowStore::Kind::gaps, {&subscription, 1});
}

}  // namespace busway::service
