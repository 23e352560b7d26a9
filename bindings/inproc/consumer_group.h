#pragma once

#include <atomic>
#include <list>
#include <string>
#include <vector>

#include "bindings/inproc/event_queue.h"
#include "bindings/journal/feed.h"
#include "bus/delivery/group_dispatcher.h"

namespace busway::inproc {

class Member;

/// Events that the leader has taken from the queue and given to the dispatcher.
struct TakenEvents {
  /// Fills the batch from the segments, and settles nothing.
  void fill_batch();

  std::vector<Segment> segments;
  Batch batch;
  /// False until the dispatcher has the batch, which is filled outside the router's lock.
  std::atomic<bool> dispatched = false;
};

/// One consumer group of an in-process bus. The router's lock guards all but the last two members.
struct ConsumerGroup {
  ConsumerGroup(const SubscriberConfig& first_member, BlockPool& pool);

  /// Takes the channels of the members that are staying, and the largest bounds that any asks for.
  /// It drops events only when every member asks for that.
  void follow_members();
  [[nodiscard]] bool full() const { return events >= max_events || bytes >= max_bytes; }
  /// The oldest member feeds the dispatcher.
  [[nodiscard]] Member* leader() const { return members.empty() ? nullptr : members.front(); }
  /// When the oldest event that is queued or taken was published.
  [[nodiscard]] Clock::time_point oldest() const;
  /// Events that are not settled, apart from the parked ones.
  [[nodiscard]] std::size_t unsettled() const;

  EventQueue queue;
  /// Queued or taken.
  std::size_t events = 0;
  std::size_t bytes = 0;
  std::size_t max_events = 0;
  std::size_t max_bytes = 0;
  /// What handlers have added while it was full.
  std::size_t reserve_used = 0;
  /// Set while the leader sleeps until an event comes.
  std::shared_ptr<Member> sleeper;
  bool drops = false;
  bool publishers_wait = false;

  const std::string tenant;
  const bool exclusive;
  std::vector<std::string> channels;
  /// Oldest first.
  std::vector<Member*> members;
  std::list<TakenEvents> taken;
  std::size_t taken_events = 0;
  /// For reuse.
  std::list<TakenEvents> spare;

  /// Null unless the group also gets events from a journal. Changing it needs `membership_mutex`
  /// too.
  std::shared_ptr<journal::Feed> journal_feed;
  /// These must last as long as the dispatcher. Only the last member to leave sets them.
  std::list<journal::OpenBatch> batches_of_ended_feed;

  /// Held while a member joins or leaves, and taken before the dispatcher's and the router's locks.
  Mutex membership_mutex;
  Dispatcher dispatcher;
};

}  // namespace busway::inproc
