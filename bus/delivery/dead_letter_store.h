#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include <busway/dead_letter.h>

#include "base/fail.h"
#include "base/text.h"

namespace busway {

/// A tenant has used its share of a consumer group's dead letters. See TenantBudgets.
struct TenantRefusal {
  /// The refusal holds for as long as this dead letter exists.
  std::uint64_t dead_letter = 0;
  std::string subscriber;
  std::vector<std::string> channels;
};
using TenantRefusals = std::map<std::string, TenantRefusal, std::less<>>;

/// Where a binding keeps dead letters. Thread-safe. Every call may throw Error.
class DeadLetterStore {
 public:
  DeadLetterStore() = default;
  DeadLetterStore(const DeadLetterStore&) = delete;
  DeadLetterStore& operator=(const DeadLetterStore&) = delete;
  virtual ~DeadLetterStore() = default;

  /// Stores the letter, and fills in its ID and original subject. Trying again with the same
  /// `token` stores no second copy. A letter that is larger than the whole store is taken too,
  /// since nothing could make room for it.
  virtual void add(DeadLetter& letter, std::string_view token, const std::stop_token& stop) = 0;
  /// The oldest letter with a larger ID, of one subscriber or, when that is empty, of any.
  virtual std::optional<DeadLetter> next(std::uint64_t after, std::string_view subscriber) = 0;
  /// The ID most recently given out.
  virtual std::uint64_t last_id() = 0;
  virtual std::uint64_t count() = 0;
  virtual bool contains(std::uint64_t id) = 0;
  /// How many bytes the dead letters of each subscriber may take.
  virtual std::uint64_t budget() = 0;
  /// Tells the other buses that use this store, if there can be any. No refusal lifts the tenant's.
  virtual void share_refusal(const std::string& /*tenant*/,
                             const std::optional<TenantRefusal>& /*refusal*/) {}
  /// False when the letter was gone already.
  virtual bool remove(const DeadLetter& letter) = 0;
};

/// Returns for how many `visit` returned true. Dead letters that arrive meanwhile are left out, or
/// a redrive that fails again would never end.
template <class Function>
std::size_t for_each_dead_letter(DeadLetterStore& store, const DeadLetterQuery& query,
                                 Function visit) {
  const std::uint64_t last = query.id ? *query.id : store.last_id();
  std::uint64_t after = std::max(query.after, query.id && last > 0 ? last - 1 : 0);
  const std::uint64_t through = std::min(last, query.through.value_or(last));
  std::size_t count = 0;
  while (after < through && count != query.limit) {
    std::optional<DeadLetter> dead_letter = store.next(after, query.subscriber);
    if (!dead_letter || dead_letter->id > through) break;
    after = dead_letter->id;
    if (visit(std::move(*dead_letter))) ++count;
  }
  return count;
}

inline std::vector<DeadLetter> find_dead_letters(DeadLetterStore& store,
                                                 const DeadLetterQuery& query) {
  std::vector<DeadLetter> found;
  for_each_dead_letter(store, query, [&](DeadLetter dead_letter) {
    found.push_back(std::move(dead_letter));
    return true;
  });
  return found;
}

/// Throws `full` for a subscriber whose dead letters have used their budget.
[[noreturn]] inline void refuse_dead_letter(std::string_view subscriber, std::uint64_t budget) {
  fail(ErrorCode::full,
       "the dead letters of {} fill their {} bytes; redrive or purge some, or raise "
       "dead_letter_bytes",
       quote(subscriber), budget);
}

}  // namespace busway
