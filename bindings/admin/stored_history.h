#pragma once

#include <functional>
#include <memory>

#include <busway/admin.h>

#include "bus/delivery/parking_store.h"

namespace busway {

/// An event in the stream or the journal. It is valid only during the call that it is passed to.
struct HistoryEntry {
  const Event& event;
  std::uint64_t sequence;
  /// Tells apart the events that have the same sequence.
  std::size_t index;
  Time stored;
  /// The only group that gets a redriven event. Otherwise it is empty.
  std::string_view recipient;
};

/// How far one consumer group had got when this was made. Every call throws Error.
class GroupPosition {
 public:
  GroupPosition() = default;
  GroupPosition(const GroupPosition&) = delete;
  GroupPosition& operator=(const GroupPosition&) = delete;
  virtual ~GroupPosition() = default;

  /// Whether the group listed the event's channel at the time of the event.
  [[nodiscard]] virtual bool was_owed(const HistoryEntry& entry) const = 0;
  /// Whether the event is yet to be handled, parked or made a dead letter.
  [[nodiscard]] virtual bool is_pending(const HistoryEntry& entry) = 0;
  virtual void for_each_parked(const std::function<void(ParkedEvent)>& visit) = 0;

  /// The sequence at which the group would resume after a rewind to this one, or nothing if it has
  /// not got that far.
  [[nodiscard]] virtual std::optional<std::uint64_t> rewind_start(std::uint64_t sequence) const = 0;
  /// Makes every event of its channels pending from a result of `rewind_start` on.
  virtual void rewind(std::uint64_t sequence) = 0;

  std::string tenant;
  std::vector<std::string> channels;
  /// No event before this sequence is pending.
  std::uint64_t first_pending = 0;
};

/// The events that a bus keeps, up to the newest when this was made. Every call throws Error.
class StoredHistory {
 public:
  StoredHistory() = default;
  StoredHistory(const StoredHistory&) = delete;
  StoredHistory& operator=(const StoredHistory&) = delete;
  virtual ~StoredHistory() = default;

  /// Visits the events from the sequence on, in the order of delivery, until `visit` returns false.
  /// It may leave out events that match none of the channels.
  virtual void scan(std::uint64_t from, const std::vector<std::string>& channels,
                    const std::function<bool(const HistoryEntry&)>& visit) = 0;
  [[nodiscard]] virtual std::uint64_t last() const = 0;
  /// From this sequence on, nothing has been trimmed.
  virtual std::uint64_t first_untrimmed() = 0;
  /// The first sequence that was stored at or after the time.
  virtual std::uint64_t sequence_at(Time time) = 0;
  /// Events that were published together may be stored in another order than that of delivery. This
  /// returns the lowest sequence of those that were published together with this one.
  virtual std::uint64_t first_published_with(std::uint64_t sequence) { return sequence; }

  virtual std::vector<std::string> groups() = 0;
  /// Throws `not_found`. The result must not outlive this object.
  virtual std::unique_ptr<GroupPosition> position_of(std::string_view group) = 0;
};

}  // namespace busway
