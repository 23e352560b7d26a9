#pragma once

#include <map>
#include <set>
#include <unordered_map>
#include <vector>

#include "service/webhooks/delivery_record.h"

namespace busway::service {

/// A delivery's subject, and its place among the deliveries of that subject.
struct SubjectPlace {
  static SubjectPlace of(const Event& event, std::uint64_t seq, std::uint32_t replay);

  /// A hash. It is 0 for an event without a subject, which waits for no other.
  std::uint64_t subject = 0;
  std::uint64_t rank = 0;

  auto operator<=>(const SubjectPlace&) const = default;
};

/// Lets an ordered subscription's deliveries go out one at a time for each subject, by Seq. It
/// knows every delivery that is unfinished, whether it is in memory or in a delivery record. While
/// the first of a subject waits for a retry, the others are stored too, so they delay no other
/// subject. One thread at a time may use it.
class SubjectOrder {
 public:
  /// What the caller must do next.
  struct Moves {
    /// To go out now.
    std::vector<PendingDelivery> ready;
    /// To be stored as queued delivery records.
    std::vector<PendingDelivery> to_store;
    /// These have become the first of their subjects.
    std::vector<SubjectPlace> promoted;
  };

  /// A queued delivery record exists for the place.
  void note_stored(SubjectPlace place);
  /// Whether the place has an unfinished delivery. After a crash, the log can give one again that
  /// has a delivery record.
  [[nodiscard]] bool has(SubjectPlace place) const;
  [[nodiscard]] bool is_first(SubjectPlace place) const;

  void add(PendingDelivery pending);
  /// Call with the result of each delivery that was ready.
  void finish(const PendingDelivery& pending);
  Moves take_moves() { return std::exchange(moves_, {}); }

  /// Whether it holds as many deliveries in memory as it may.
  [[nodiscard]] bool is_full(bool is_memory_short) const;
  [[nodiscard]] std::size_t bytes() const { return held_bytes_; }

 private:
  struct Subject {
    std::set<std::uint64_t> unfinished;
    /// Those of them that wait in memory. A crash can leave two deliveries with one rank.
    std::multimap<std::uint64_t, PendingDelivery> held;
    bool is_out = false;
  };

  void review(std::uint64_t hash);
  PendingDelivery release(Subject& subject,
                          std::multimap<std::uint64_t, PendingDelivery>::iterator held);

  std::unordered_map<std::uint64_t, Subject> subjects_;
  std::size_t held_count_ = 0;
  std::size_t held_bytes_ = 0;
  Moves moves_;
};

inline SubjectPlace place_of(const PendingDelivery& pending) {
  return SubjectPlace::of(pending.entry->event(), pending.entry->seq, pending.delivery.replay());
}

}  // namespace busway::service
