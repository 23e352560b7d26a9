#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "service/common/unix_time.h"
#include "service/store/codec.h"

namespace busway::service {

/// The IDs of the subscriptions that are owed an event, in order.
using Recipients = std::vector<std::string>;
/// Where the backlog of each of a tenant's subscriptions begins, by its ID.
using BacklogStarts = std::map<std::string, std::uint64_t>;

/// What one subscription has in the overflow.
struct OverflowShare {
  /// A block counts in full toward each subscription that still needs it.
  std::uint64_t bytes = 0;
  /// What it may hold, given what the others hold now.
  std::uint64_t limit = 0;
  /// An estimate for a block that it has got partly through.
  std::uint64_t events = 0;
  /// When its oldest event was logged, or 0.
  Millis oldest = 0;

  [[nodiscard]] bool is_full() const { return bytes > 0 && bytes >= limit; }
};

struct OverflowUsage {
  std::uint64_t bytes = 0;
  /// By subscription ID.
  std::map<std::string, OverflowShare> shares{};
};

/// Knows which blocks of an overflow each subscription needs. Blocks may overlap, because a move
/// that was interrupted is made again. One thread at a time may use it.
class OverflowIndex {
 public:
  struct Selection {
    /// These blocks have all of the subscription's events from the Seq that was given until `end`.
    std::vector<std::string> keys;
    std::uint64_t end;
  };

  static std::string key_of(const stored::OverflowIndexEntry& entry);

  /// Adding an entry again changes nothing.
  void add(const stored::OverflowIndexEntry& entry);
  /// Selects the next few blocks of a subscription that have events in [from, end).
  [[nodiscard]] Selection select(const std::string& subscription, std::uint64_t from,
                                 std::uint64_t end) const;
  /// Half of the budget is reserved for the subscriptions in equal parts. The other half goes to
  /// those that need it first.
  [[nodiscard]] OverflowUsage measure(const BacklogStarts& starts, std::uint64_t budget) const;
  /// Removes up to `limit` blocks that no subscription needs, and returns their keys.
  std::vector<std::string> take_unneeded(const BacklogStarts& starts, std::size_t limit);
  [[nodiscard]] std::size_t size() const { return size_; }

 private:
  struct Block {
    std::uint64_t first;
    std::uint64_t end;
    std::uint64_t events;
    std::uint64_t bytes;
    Millis logged;
  };
  /// By the last Seq and the key.
  using Blocks = std::map<std::pair<std::uint64_t, std::string>, Block>;

  /// Adds blocks that have the same recipients to their shares. Returns the bytes that are needed.
  static std::uint64_t charge(const Recipients& recipients, const Blocks& blocks,
                              const BacklogStarts& starts, OverflowUsage& usage);

  std::map<Recipients, Blocks> blocks_;
  std::size_t size_ = 0;
  /// No block's last Seq is further from its first.
  std::uint64_t widest_ = 0;
};

}  // namespace busway::service
