#pragma once

#include <algorithm>
#include <deque>
#include <map>
#include <string>
#include <utility>

namespace busway::service {

/// Work that waits for one of several threads. Tenants take turns, each with its oldest item, and
/// no tenant gets more than three quarters of the threads. Not thread-safe.
template <class Item>
class FairQueue {
 public:
  explicit FairQueue(std::size_t threads) : most_running_(threads - threads / 4) {}

  void push(const std::string& tenant, Item item) {
    const auto entry = tenants_.try_emplace(tenant).first;
    entry->second.waiting.push_back(std::move(item));
    give_turn(entry);
  }

  [[nodiscard]] bool can_pop() const { return !turns_.empty(); }

  /// Returns an item and its tenant. The item counts as running until `finish` is called.
  std::pair<std::string, Item> pop() {
    const auto entry = turns_.front();
    turns_.pop_front();
    Work& work = entry->second;
    std::pair<std::string, Item> popped(entry->first, std::move(work.waiting.front()));
    work.waiting.pop_front();
    work.has_turn = false;
    ++work.running;
    give_turn(entry);
    return popped;
  }

  void finish(const std::string& tenant) {
    const auto entry = tenants_.find(tenant);
    if (--entry->second.running == 0 && entry->second.waiting.empty()) {
      tenants_.erase(entry);
    } else {
      give_turn(entry);
    }
  }

  /// Whether the tenant has its share of so many waiting items.
  [[nodiscard]] bool has_its_share(const std::string& tenant, std::size_t items) const {
    const auto entry = tenants_.find(tenant);
    return entry != tenants_.end() &&
           entry->second.waiting.size() >= std::max<std::size_t>(items / tenants_.size(), 16);
  }

 private:
  struct Work {
    std::deque<Item> waiting;
    std::size_t running = 0;
    bool has_turn = false;
  };
  using Entry = std::map<std::string, Work>::iterator;

  void give_turn(Entry entry) {
    Work& work = entry->second;
    if (!work.waiting.empty() && work.running < most_running_ &&
        !std::exchange(work.has_turn, true))
      turns_.push_back(entry);
  }

  std::size_t most_running_;
  std::map<std::string, Work> tenants_;
  std::deque<Entry> turns_;
};

}  // namespace busway::service
