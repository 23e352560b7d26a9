#include "bus/delivery/key_queues.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"

namespace busway {
namespace {

using namespace std::chrono_literals;

// A shorter wait is over before parking would have paid for itself.
constexpr auto shortest_wait_to_park = 1s;

}  // namespace

KeyQueues::~KeyQueues() {
  for (QueuedEvent* event : dissolve()) allocator_.delete_object(event);
}

QueuedEvent& KeyQueues::append(std::string_view key, QueuedEvent event) {
  QueuedEvent& added = *allocator_.new_object<QueuedEvent>(std::move(event));
  relink(key, added);
  return added;
}

// Two keys with the same hash share a queue. That costs them only their independence.
void KeyQueues::relink(std::string_view key, QueuedEvent& event) {
  const std::uint64_t hash =
      key.empty() ? last_keyless_ += 2 : std::hash<std::string_view>()(key) * 2 + 1;
  KeyQueue& queue = by_hash_[hash];
  queue.hash = hash;
  event.queue = &queue;
  event.next = nullptr;
  (queue.tail == nullptr ? queue.head : queue.tail->next) = &event;
  queue.tail = &event;
  ++size_;
  if (event.parked_id == 0) {
    if (queue.first_unparked == nullptr) queue.first_unparked = &event;
  } else if (queue.parked++ == 0) {
    queue.key = key;
    parked.insert(&queue);
  }
}

void KeyQueues::remove(QueuedEvent& event) {
  KeyQueue& queue = *event.queue;
  QueuedEvent* previous = nullptr;
  for (QueuedEvent* other = queue.head; other != &event; other = other->next) previous = other;
  (previous == nullptr ? queue.head : previous->next) = event.next;
  if (queue.tail == &event) queue.tail = previous;
  if (queue.first_unparked == &event) queue.first_unparked = event.next;
  if (event.parked_id != 0 && --queue.parked == 0) parked.erase(&queue);
  if (previous == nullptr) {
    queue.unclaimed_since = {};
    queue.head_changed = false;
    if (std::exchange(queue.is_parking, false)) to_park.erase(&queue);
  }
  --size_;
  allocator_.delete_object(&event);
}

void KeyQueues::review(KeyQueue& queue, Deadline now) {
  using State = KeyQueue::State;
  if (queue.assigned > 0) return;
  if (queue.state == State::unlisted && queue.head == nullptr) {
    erase(queue);
    return;
  }
  if (queue.state == State::unlisted && !queue.head->is_taken) {
    if (queue.head->due <= now) check_claimed(queue, now);
    if (queue.head->due > now) {
      queue.state = State::waiting;
      waiting_.emplace(queue.head->due, &queue);
      queue.is_parking = queue.is_parking || queue.parked > 0 ||
                         (may_park && queue.head->due - now >= shortest_wait_to_park);
    } else if (queue.head->event() == nullptr) {
      queue.state = State::to_load;
      to_load.push_back(&queue);
    } else {
      const std::size_t audience = queue.head->history && queue.head->history->give_up
                                       ? ChannelAudiences::everyone
                                       : audiences.of(queue.head->channel);
      if (ready_.size() <= audience) ready_.resize(audience + 1);
      queue.state = State::ready;
      ready_[audience].push_back(&queue);
    }
  }
  if (queue.is_parking && (queue.first_unparked != nullptr || queue.head_changed)) {
    to_park.insert(&queue);
  }
}

void KeyQueues::check_claimed(KeyQueue& queue, Deadline now) {
  const bool gives_up = queue.head->history && queue.head->history->give_up;
  if (gives_up || !audiences.is_unclaimed(queue.head->channel)) {
    queue.unclaimed_since = {};
    return;
  }
  if (queue.unclaimed_since == Deadline()) queue.unclaimed_since = now;
  std::unique_ptr<FailureHistory>& history = queue.head->history;
  if (!history) history = std::make_unique<FailureHistory>();
  history->error = fmt::format("no running member lists the channel {}",
                               quote(audiences.name_of(queue.head->channel)));
  history->give_up = now - queue.unclaimed_since >= unclaimed_timeout;
  if (history->give_up) return;
  queue.head->due = now + 250ms;
  queue.is_parking = true;
}

void KeyQueues::erase(KeyQueue& queue) {
  const std::uint64_t hash = queue.hash;
  by_hash_.erase(hash);
  if (by_hash_.empty()) audiences.forget_channels_if_many();
}

KeyQueue* KeyQueues::take_ready(std::size_t member) {
  std::deque<KeyQueue*>* oldest = nullptr;
  for (std::size_t audience = 0; audience < ready_.size(); ++audience) {
    std::deque<KeyQueue*>& list = ready_[audience];
    if (!list.empty() && audiences.includes(audience, member) &&
        (oldest == nullptr || list.front()->head->order < oldest->front()->head->order)) {
      oldest = &list;
    }
  }
  if (oldest == nullptr) return nullptr;
  KeyQueue* queue = oldest->front();
  oldest->pop_front();
  queue->state = KeyQueue::State::unlisted;
  return queue;
}

bool KeyQueues::member_takes(std::size_t member, const QueuedEvent& event) {
  return (event.history && event.history->give_up) ||
         audiences.includes(audiences.of(event.channel), member);
}

Deadline KeyQueues::release_due(Deadline now) {
  while (!waiting_.empty() && waiting_.begin()->first <= now)
    retry_now(*waiting_.begin()->second, now);
  return waiting_.empty() ? no_deadline : waiting_.begin()->first;
}

void KeyQueues::retry_now(KeyQueue& queue, Deadline now) {
  if (queue.state == KeyQueue::State::waiting) {
    waiting_.erase({queue.head->due, &queue});
    queue.state = KeyQueue::State::unlisted;
  }
  queue.head->due = {};
  review(queue, now);
}

// A key that is parked already has a long wait, so only the early end of the list can have others.
void KeyQueues::park_all_waiting() {
  const Deadline end = deadline_after(shortest_wait_to_park);
  for (auto entry = waiting_.begin(); entry != waiting_.end() && entry->first < end; ++entry) {
    if (!std::exchange(entry->second->is_parking, true)) to_park.insert(entry->second);
  }
}

void KeyQueues::set_members(std::vector<std::vector<std::string>> channels_of_members,
                            Deadline now) {
  audiences.set_members(std::move(channels_of_members));
  std::vector<KeyQueue*> queues;
  for (const auto& list : std::exchange(ready_, {}))
    queues.insert(queues.end(), list.begin(), list.end());
  std::ranges::sort(queues, {}, [](const KeyQueue* queue) { return queue->head->order; });
  for (KeyQueue* queue : queues) {
    queue->state = KeyQueue::State::unlisted;
    review(*queue, now);
  }
}

std::vector<QueuedEvent*> KeyQueues::dissolve() {
  std::vector<QueuedEvent*> events;
  events.reserve(std::exchange(size_, 0));
  for (const auto& [hash, queue] : by_hash_) {
    for (QueuedEvent* event = queue.head; event != nullptr; event = event->next)
      events.push_back(event);
  }
  std::ranges::sort(events, {}, &QueuedEvent::order);
  by_hash_.clear();
  ready_.clear();
  waiting_.clear();
  to_park.clear();
  to_load.clear();
  parked.clear();
  return events;
}

}  // namespace busway
