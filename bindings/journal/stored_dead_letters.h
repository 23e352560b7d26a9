#pragma once

#include <map>
#include <span>

#include "bindings/journal/storage.h"
#include "bus/delivery/dead_letter_store.h"

namespace busway::journal {

/// The dead letters in a journal. Each subscriber has a budget of its own.
class StoredDeadLetters final : public DeadLetterStore {
 public:
  explicit StoredDeadLetters(Storage& storage);

  void add(DeadLetter& dead_letter, std::string_view token, const std::stop_token& stop) override;
  std::optional<DeadLetter> next(std::uint64_t after, std::string_view subscriber) override;
  std::uint64_t last_id() override;
  std::uint64_t count() override;
  bool contains(std::uint64_t id) override;
  std::uint64_t budget() override { return storage_.settings().dead_letter_bytes(); }
  bool remove(const DeadLetter& dead_letter) override;

  /// Stores dead letters in one commit, whatever the budget.
  void add_all(std::span<DeadLetter> dead_letters);
  /// Removes what subscribers without a group have left behind by crashing.
  void remove_orphans();
  [[nodiscard]] std::uint64_t bytes();
  [[nodiscard]] std::uint64_t count_of(const std::string& subscriber);

 private:
  void count_usage();
  [[nodiscard]] std::uint64_t bytes_of(std::string_view subscriber);
  [[nodiscard]] DeadLetter decode_row(const sqlite::Rows& row) const;

  Storage& storage_;
  Mutex mutex_;
  std::map<std::string, std::uint64_t, std::less<>> bytes_by_subscriber_ GUARDED_BY(mutex_);
};

}  // namespace busway::journal
