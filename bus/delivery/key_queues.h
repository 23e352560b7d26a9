#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <memory_resource>
#include <set>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "bus/delivery/assignment.h"
#include "bus/delivery/channel_audiences.h"

namespace busway {

struct KeyQueue;

/// One unsettled event in its key's queue.
struct QueuedEvent {
  QueuedEvent* next = nullptr;
  KeyQueue* queue = nullptr;
  /// Its place in the group's order of delivery.
  std::uint64_t order = 0;
  /// Where it is until it is parked.
  Batch* batch = nullptr;
  std::uint32_t index = 0;
  std::uint32_t bytes = 0;
  /// Its ID in the parking store. 0 while it is not parked.
  std::uint64_t parked_id = 0;
  /// A parked event, while it is in memory.
  std::unique_ptr<Event> copy{};
  std::unique_ptr<FailureHistory> history{};
  /// When it may be tried.
  Deadline due{};
  ChannelAudiences::ChannelId channel = 0;
  /// How often a member has died while it had the event.
  std::uint8_t strikes = 0;
  /// It is in an assignment, or is being written to or read from the parking store.
  bool is_taken = false;

  /// Null when it is only in the parking store.
  [[nodiscard]] const Event* event() const {
    return batch != nullptr ? &batch->events[index] : copy.get();
  }
  /// It is to become a dead letter without another attempt.
  void give_up(std::string reason) {
    if (!history) history = std::make_unique<FailureHistory>();
    history->error = std::move(reason);
    history->give_up = true;
  }
};

/// The unsettled events of one key, oldest first. The parked ones come before all others.
struct KeyQueue {
  QueuedEvent* head = nullptr;
  QueuedEvent* tail = nullptr;
  QueuedEvent* first_unparked = nullptr;
  /// Of the key.
  std::uint64_t hash = 0;
  /// Its events that are in assignments.
  std::uint32_t assigned = 0;
  std::uint32_t parked = 0;
  /// Which of the lists of KeyQueues it is on.
  enum class State : std::uint8_t { unlisted, ready, waiting, to_load } state = State::unlisted;
  /// Its head has failed, and its events are parked as they come.
  bool is_parking = false;
  /// The parked copy of its head lacks the latest attempt.
  bool head_changed = false;
  /// Since when no member has listed the channel of its head.
  Deadline unclaimed_since{};
  /// The key itself. It is known from the time that the queue is first parked.
  std::string key{};
};

/// A queue for each key that has unsettled events, and lists of those queues by what they need
/// next: a worker, a retry time, or the parking store. Not thread-safe.
class KeyQueues {
 public:
  KeyQueues() = default;
  KeyQueues(const KeyQueues&) = delete;
  KeyQueues& operator=(const KeyQueues&) = delete;
  ~KeyQueues();

  /// Puts the event at the end of its key's queue. Call `review` for that queue afterwards.
  QueuedEvent& append(std::string_view key, QueuedEvent event);
  /// Removes an event that is settled. Call `review` for its queue afterwards.
  void remove(QueuedEvent& event);
  /// Puts the queue on the list where it now belongs, or deletes it when it is empty.
  void review(KeyQueue& queue, Deadline now);

  /// The ready queue that has waited longest, of those whose head the member takes. It is then on
  /// no list. Null when there is none.
  KeyQueue* take_ready(std::size_t member);
  [[nodiscard]] bool member_takes(std::size_t member, const QueuedEvent& event);

  /// Reviews the queues whose retry time has come, and returns the next such time.
  Deadline release_due(Deadline now);
  /// Ends the wait of the queue's head.
  void retry_now(KeyQueue& queue, Deadline now);
  /// Has the events of every waiting key parked, however short its wait.
  void park_all_waiting();

  /// Call when members have come or gone. Each is identified by its place in this list.
  void set_members(std::vector<std::vector<std::string>> channels_of_members, Deadline now);
  /// Takes every event out, oldest first, and leaves no queue behind.
  std::vector<QueuedEvent*> dissolve();
  /// Puts an event that `dissolve` returned into the queue of its key.
  void relink(std::string_view key, QueuedEvent& event);

  [[nodiscard]] bool empty() const { return size_ == 0; }

  ChannelAudiences audiences;
  /// How long an event waits for a member that lists its channel, before it is a dead letter.
  std::chrono::milliseconds unclaimed_timeout{};
  /// Whether keys with long waits are parked.
  bool may_park = true;

  /// Queues that have events to write to the parking store, and those whose head must be read.
  std::unordered_set<KeyQueue*> to_park;
  std::deque<KeyQueue*> to_load;
  /// Queues that have parked events.
  std::unordered_set<KeyQueue*> parked;

 private:
  /// Makes the queue wait, or gives up on its head, if no member lists that channel.
  void check_claimed(KeyQueue& queue, Deadline now);
  void erase(KeyQueue& queue);

  std::pmr::unsynchronized_pool_resource memory_;
  std::pmr::polymorphic_allocator<> allocator_{&memory_};
  std::pmr::unordered_map<std::uint64_t, KeyQueue> by_hash_{&memory_};
  /// Events without a key get queues under these numbers. The hashes of keys are odd.
  std::uint64_t last_keyless_ = 0;
  /// By audience.
  std::vector<std::deque<KeyQueue*>> ready_;
  std::set<std::pair<Deadline, KeyQueue*>> waiting_;
  std::size_t size_ = 0;
};

}  // namespace busway
