#include "service/log/overflow_index.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/crypto.h"

namespace busway::service {

std::string OverflowIndex::key_of(const stored::OverflowIndexEntry& entry) {
  const std::string recipients = fmt::format("{}", fmt::join(entry.subscriptions(), " "));
  return fmt::format("{}_{}_{}_{}", entry.first_seq(), entry.last_seq(), entry.events(),
                     hex(sha256(recipients).substr(0, 12)));
}

void OverflowIndex::add(const stored::OverflowIndexEntry& entry) {
  Blocks& blocks = blocks_[Recipients(entry.subscriptions().begin(), entry.subscriptions().end())];
  const Block block{entry.first_seq(), entry.end_seq(), entry.events(), entry.bytes(),
                    entry.logged()};
  if (blocks.try_emplace({entry.last_seq(), key_of(entry)}, block).second) ++size_;
  widest_ = std::max(widest_, entry.last_seq() - entry.first_seq());
}

OverflowIndex::Selection OverflowIndex::select(const std::string& subscription, std::uint64_t from,
                                               std::uint64_t end) const {
  std::vector<std::ranges::subrange<Blocks::const_iterator>> candidates;
  for (const auto& [recipients, blocks] : blocks_) {
    const auto next = blocks.lower_bound({from, ""});
    if (next == blocks.end() || !std::ranges::binary_search(recipients, subscription)) continue;
    candidates.emplace_back(next, blocks.end());
    end = std::min(end, next->second.end);
  }
  Selection selection{{}, end};
  for (const auto& blocks : candidates) {
    for (const auto& [last_and_key, block] : blocks) {
      if (last_and_key.first >= end + widest_) break;
      if (block.first < end) selection.keys.push_back(last_and_key.second);
    }
  }
  return selection;
}

// Walks back from the newest block once, and stops at the start of each backlog on the way.
std::uint64_t OverflowIndex::charge(const Recipients& recipients, const Blocks& blocks,
                                    const BacklogStarts& starts, OverflowUsage& usage) {
  std::multimap<std::uint64_t, OverflowShare*, std::greater<>> shares;
  for (const std::string& id : recipients) {
    if (const auto start = starts.find(id); start != starts.end())
      shares.emplace(start->second, &usage.shares[id]);
  }
  std::uint64_t bytes = 0;
  std::uint64_t events = 0;
  auto next = blocks.rbegin();
  for (const auto& [start, share] : shares) {
    for (; next != blocks.rend() && next->first.first >= start; ++next) {
      bytes += next->second.bytes;
      events += next->second.events;
    }
    if (next == blocks.rbegin()) continue;
    const auto& [last_and_key, oldest] = *std::prev(next);
    const std::uint64_t passed = start - std::min(start, oldest.first);
    share->bytes += bytes;
    share->events += events - oldest.events * passed / (last_and_key.first + 1 - oldest.first);
    if (share->oldest == 0 || oldest.logged < share->oldest) share->oldest = oldest.logged;
  }
  return bytes;
}

OverflowUsage OverflowIndex::measure(const BacklogStarts& starts, std::uint64_t budget) const {
  OverflowUsage usage;
  for (const auto& [id, start] : starts) usage.shares[id];
  for (const auto& [recipients, blocks] : blocks_)
    usage.bytes += charge(recipients, blocks, starts, usage);
  const std::uint64_t reserved = budget / 2 / std::max<std::size_t>(starts.size(), 1);
  std::uint64_t beyond_reserved = 0;
  for (const auto& [id, share] : usage.shares)
    beyond_reserved += share.bytes - std::min(share.bytes, reserved);
  // A block that several subscriptions need is stored only once.
  const std::uint64_t spare = budget / 2 - std::min({beyond_reserved, usage.bytes, budget / 2});
  for (auto& [id, share] : usage.shares)
    share.limit = spare == 0 ? reserved : std::max(share.bytes, reserved) + spare;
  return usage;
}

std::vector<std::string> OverflowIndex::take_unneeded(const BacklogStarts& starts,
                                                      std::size_t limit) {
  std::vector<std::string> keys;
  for (auto& [recipients, blocks] : blocks_) {
    std::uint64_t needed_from = UINT64_MAX;
    for (const std::string& id : recipients) {
      if (const auto start = starts.find(id); start != starts.end())
        needed_from = std::min(needed_from, start->second);
    }
    while (!blocks.empty() && blocks.begin()->first.first < needed_from && keys.size() < limit)
      keys.push_back(std::move(blocks.extract(blocks.begin()).key().second));
  }
  std::erase_if(blocks_, [](const auto& group) { return group.second.empty(); });
  size_ -= keys.size();
  return keys;
}

}  // namespace busway::service
