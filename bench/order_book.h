#pragma once

#include <string>
#include <vector>

#include <busway/event.h>

#include "bench/load.h"

namespace busway::bench {

struct OrderShape {
  /// About how large each payload is. 0 leaves the orders as they are, at about 280 bytes.
  std::size_t bytes = 0;
  bool is_indented = false;
};

/// Orders that are made before a run, so that making them is not measured. A run goes through them
/// again and again.
class OrderBook {
 public:
  struct Entry {
    std::string channel;
    std::string subject;
    std::string json;
    /// The payload's first member.
    std::uint32_t n;
  };

  explicit OrderBook(const OrderShape& shape);

  [[nodiscard]] std::size_t index_of(std::int64_t number) const {
    return number & (entries_.size() - 1);
  }
  [[nodiscard]] const Entry& at(std::int64_t number) const { return entries_[index_of(number)]; }
  [[nodiscard]] Envelope envelope_at(std::int64_t number) const {
    return {.type = at(number).channel, .source = "shop", .subject = at(number).subject};
  }
  [[nodiscard]] const std::vector<Entry>& entries() const { return entries_; }
  /// The average size of a payload.
  [[nodiscard]] std::size_t json_bytes() const { return json_bytes_; }

 private:
  /// Their number is a power of two.
  std::vector<Entry> entries_;
  std::size_t json_bytes_ = 0;
};

/// Checks that a subscriber gets the orders of a book in turn.
class alignas(64) OrderChecker {
 public:
  explicit OrderChecker(const OrderBook& book);

  void take(std::uint32_t n) { wrong_ += n == numbers_[book_.index_of(seen_++)] ? 0 : 1; }
  /// The text holds the payload.
  void take_text(std::string_view text);
  void require(std::int64_t events) const {
    require_valid_run(seen_ == events && wrong_ == 0, "orders are missing or out of order");
  }

 private:
  const OrderBook& book_;
  std::vector<std::uint32_t> numbers_;
  std::int64_t seen_ = 0;
  std::int64_t wrong_ = 0;
};

}  // namespace busway::bench
