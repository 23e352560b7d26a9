#pragma once

#include "base/shared_mutex.h"
#include "bindings/inproc/memory_dead_letters.h"
#include "bindings/journal/journal.h"

namespace busway::inproc {

/// The dead letters of an in-process bus: in memory until the bus has a journal, and then there.
class MovableDeadLetters final : public DeadLetterStore {
  template <class Function>
  auto with_store(Function use) {
    const ReaderLock lock(mutex_);
    const auto journal = journal_.lock();
    return use(journal ? static_cast<DeadLetterStore&>(journal->dead_letters) : in_memory_);
  }

 public:
  explicit MovableDeadLetters(const BusOptions& options)
      : in_memory_(options.dead_letter_bytes.value_or(64 * mebibyte), options.evict_dead_letters) {}

  /// The dead letters get new IDs. Throws Error.
  void move_to(const std::shared_ptr<journal::Journal>& journal) {
    const WriterLock lock(mutex_);
    std::vector<DeadLetter> all = find_dead_letters(in_memory_, {});
    journal->dead_letters.add_all(all);
    while (const auto moved = in_memory_.next(0, {})) in_memory_.remove(*moved);
    journal_ = journal;
  }

  void add(DeadLetter& dead_letter, std::string_view token, const std::stop_token& stop) override {
    with_store([&](DeadLetterStore& store) { store.add(dead_letter, token, stop); });
  }
  std::optional<DeadLetter> next(std::uint64_t after, std::string_view subscriber) override {
    return with_store([&](DeadLetterStore& store) { return store.next(after, subscriber); });
  }
  std::uint64_t last_id() override { return with_store(std::mem_fn(&DeadLetterStore::last_id)); }
  std::uint64_t count() override { return with_store(std::mem_fn(&DeadLetterStore::count)); }
  std::uint64_t budget() override { return with_store(std::mem_fn(&DeadLetterStore::budget)); }
  bool contains(std::uint64_t id) override {
    return with_store([&](DeadLetterStore& store) { return store.contains(id); });
  }
  bool remove(const DeadLetter& dead_letter) override {
    return with_store([&](DeadLetterStore& store) { return store.remove(dead_letter); });
  }

 private:
  MemoryDeadLetters in_memory_;
  SharedMutex mutex_;
  /// A subscription that outlives its bus must not keep the folder locked.
  std::weak_ptr<journal::Journal> journal_ GUARDED_BY(mutex_);
};

}  // namespace busway::inproc
