#include "bus/delivery/parking.h"

#include <algorithm>
#include <utility>

#include <busway/error.h>
#include <busway/options.h>

namespace busway {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t most_events_at_once = 2048;
constexpr std::uint64_t most_bytes_at_once = 2 * mebibyte;
constexpr std::size_t most_read_of_one_key = 256;

Time wall_time_of(Deadline time) {
  if (time == Deadline()) return {};
  return Time::now().to_chrono<std::chrono::milliseconds>() + time_until(time);
}

ParkedEvent to_stored(const QueuedEvent& queued, const Event& event, const std::string& key) {
  return {.order = queued.order,
          .event = event,
          .key = key,
          .history = queued.history ? *queued.history : FailureHistory(),
          .due = wall_time_of(queued.due),
          .strikes = queued.strikes};
}

}  // namespace

Parking::RestoredEvent Parking::to_restored(ParkedEvent parked) {
  QueuedEvent event{.order = parked.order,
                    .bytes = static_cast<std::uint32_t>(parked.event.protobuf().size()),
                    .parked_id = parked.id,
                    .channel = queues_.audiences.id_of(parked.event.type()),
                    .strikes = parked.strikes};
  if (!parked.history.error.empty()) {
    last_error_ = parked.history.error;
    event.history = std::make_unique<FailureHistory>(std::move(parked.history));
  }
  std::string error;
  std::string key = hooks_.key_of(parked.event, error);
  if (!error.empty()) {
    event.give_up(std::move(error));
  } else if (parked.due.is_set()) {
    using std::chrono::milliseconds;
    event.due = deadline_after(parked.due.to_chrono<milliseconds>() -
                               Time::now().to_chrono<milliseconds>());
  }
  const bool key_changed = key != parked.key;
  return {std::move(event), std::move(key), key_changed};
}

void Parking::store_changed_keys(std::deque<RestoredEvent>& restored) {
  for (auto next = restored.begin(); next != restored.end();) {
    std::vector<RestoredEvent*> chosen;
    std::vector<std::uint64_t> ids;
    for (std::uint64_t bytes = 0;
         next != restored.end() && ids.size() < most_events_at_once && bytes < most_bytes_at_once;
         ++next) {
      if (!next->key_changed) continue;
      chosen.push_back(&*next);
      ids.push_back(next->event.parked_id);
      bytes += next->event.bytes;
    }
    if (ids.empty()) return;
    std::vector<ParkedEvent> records;
    std::vector<QueuedEvent*> written;
    for (std::size_t i = 0; const std::optional<Event>& event : store_->read(ids)) {
      RestoredEvent& entry = *chosen[i++];
      if (!event) continue;
      records.push_back(to_stored(entry.event, *event, entry.key));
      written.push_back(&entry.event);
    }
    if (!records.empty()) store_->write(records);
    for (std::size_t i = 0; i < records.size(); ++i) {
      to_erase_.push_back(std::exchange(written[i]->parked_id, records[i].id));
    }
  }
}

std::uint64_t Parking::restore(bool after_crash) {
  if (store_ == nullptr) return 0;
  to_erase_.clear();
  std::deque<RestoredEvent> found;
  store_->scan([&](ParkedEvent parked) { found.push_back(to_restored(std::move(parked))); });
  std::ranges::sort(found, {}, [](const RestoredEvent& entry) {
    return std::pair(entry.event.order, entry.event.parked_id);
  });
  // Of several copies of one event, the last counts.
  for (std::size_t i = 0; i + 1 < found.size(); ++i) {
    if (found[i].event.order != found[i + 1].event.order) continue;
    to_erase_.push_back(std::exchange(found[i].event.parked_id, 0));
  }
  std::erase_if(found, [](const RestoredEvent& entry) { return entry.event.parked_id == 0; });
  store_changed_keys(found);
  const std::uint64_t last_order = found.empty() ? 0 : found.back().event.order;
  for (; !found.empty(); found.pop_front()) {
    RestoredEvent& entry = found.front();
    bytes_ += entry.event.bytes;
    ++event_count_;
    queues_.review(*queues_.append(entry.key, std::move(entry.event)).queue, Clock::now());
  }
  if (after_crash) careful_until_ = deadline_after(30s);
  // Differs from every real summary, so that the stored one is brought up to date.
  published_.keys = 1;
  return last_order;
}

std::uint64_t Parking::adopt(ParkingStore& store, bool after_crash) {
  std::vector<QueuedEvent*> in_memory;
  for (const KeyQueue* queue : queues_.parked) {
    for (QueuedEvent* event = queue->head; event != nullptr; event = event->next)
      in_memory.push_back(event);
  }
  store_ = &store;
  try {
    const std::uint64_t last_order = restore(after_crash);
    for (QueuedEvent* event : in_memory) event->order += last_order;
    return last_order;
  } catch (const Error&) {
    store_ = nullptr;
    throw;
  }
}

std::optional<Event> Parking::peek(const QueuedEvent& event) const {
  try {
    return std::move(store_->read({&event.parked_id, 1}).front());
  } catch (const Error&) {
    return {};
  }
}

bool Parking::may_read_next(std::uint64_t loaded_bytes) const {
  return !queues_.to_load.empty() && loaded_bytes < 2 * most_bytes_at_once &&
         (suspect_ == nullptr || queues_.to_load.front()->head->strikes == 0);
}

bool Parking::has_work() const {
  return (!queues_.to_park.empty() && !is_over_budget_) || may_read_next(loaded_bytes_) ||
         !to_erase_.empty() || published_.events != event_count_ ||
         published_.keys != queues_.parked.size();
}

void Parking::exchange(Mutex& mutex) {
  // The reads and deletions go on after a failed write, since they may free the space that it
  // needs.
  std::exception_ptr write_failure;
  try {
    if (const auto events = choose_to_write(); !events.empty()) write(events, mutex);
  } catch (const Error&) {
    write_failure = std::current_exception();
  }
  if (const auto events = choose_to_read(); !events.empty()) read(events, mutex);
  const std::vector<std::uint64_t> ids = to_erase_;
  const ParkingSummary present = summary();
  if (store_ != nullptr && (!ids.empty() || present != published_)) {
    const MutexUnlock unlock(mutex);
    store_->erase(ids);
    store_->publish_summary(present);
  }
  to_erase_.erase(to_erase_.begin(), to_erase_.begin() + std::ssize(ids));
  published_ = present;
  if (write_failure) std::rethrow_exception(write_failure);
}

std::vector<QueuedEvent*> Parking::choose_to_write() {
  std::vector<QueuedEvent*> chosen;
  std::uint64_t new_bytes = 0;
  is_over_budget_ = false;
  const auto has_space = [&] {
    return chosen.size() < most_events_at_once && new_bytes < most_bytes_at_once;
  };
  for (auto entry = queues_.to_park.begin(); entry != queues_.to_park.end() && has_space();) {
    KeyQueue& queue = **entry;
    // A queue that is ready or assigned is reviewed again after its attempt.
    QueuedEvent* event = queue.state == KeyQueue::State::waiting ? queue.first_unparked : nullptr;
    if (queue.state == KeyQueue::State::waiting && std::exchange(queue.head_changed, false) &&
        queue.head->parked_id != 0 && queue.head->event() != nullptr) {
      new_bytes += queue.head->bytes;
      chosen.push_back(queue.head);
    }
    for (; event != nullptr && has_space(); event = event->next) {
      is_over_budget_ = is_over_budget_ || bytes_ + new_bytes + event->bytes > budget;
      if (is_over_budget_) break;
      new_bytes += event->bytes;
      chosen.push_back(event);
    }
    entry = event == nullptr ? queues_.to_park.erase(entry) : std::next(entry);
  }
  for (QueuedEvent* event : chosen) event->is_taken = true;
  return chosen;
}

void Parking::write(const std::vector<QueuedEvent*>& events, Mutex& mutex,
                    std::uint8_t more_strikes) {
  std::vector<ParkedEvent> records;
  records.reserve(events.size());
  for (const QueuedEvent* event : events) {
    KeyQueue& queue = *event->queue;
    if (std::string error; queue.parked == 0 && event == queue.head) {
      queue.key = hooks_.key_of(*event->event(), error);
    }
    records.emplace_back(to_stored(*event, *event->event(), queue.key)).id = ++last_memory_id_;
    records.back().strikes += more_strikes;
  }
  try {
    const MutexUnlock unlock(mutex);
    if (store_ != nullptr) store_->write(records);
  } catch (const Error&) {
    for (const QueuedEvent* event : events) event->queue->head_changed = true;
    put_back(events);
    throw;
  }
  for (std::size_t i = 0; i < events.size(); ++i) {
    QueuedEvent& event = *events[i];
    if (store_ != nullptr && is_only_in_memory(event)) loaded_bytes_ += event.bytes;
    if (const std::uint64_t replaced = std::exchange(event.parked_id, records[i].id);
        replaced != 0) {
      to_erase_.push_back(replaced);
    } else {
      bytes_ += event.bytes;
      ++event_count_;
      if (event.queue->parked++ == 0) queues_.parked.insert(event.queue);
      event.queue->first_unparked = event.next;
      if (store_ == nullptr) event.copy = std::make_unique<Event>(std::move(records[i].event));
      hooks_.release_from_batch(event);
    }
    // A waiting key keeps nothing in memory.
    const bool is_waiting = event.queue->state == KeyQueue::State::waiting;
    for (QueuedEvent* loaded = &event; store_ != nullptr && is_waiting && loaded != nullptr &&
                                       loaded->copy && !is_only_in_memory(*loaded);
         loaded = loaded->next) {
      unload(*loaded);
    }
  }
  put_back(events);
}

std::vector<QueuedEvent*> Parking::choose_to_read() {
  std::vector<QueuedEvent*> chosen;
  std::uint64_t bytes = loaded_bytes_;
  for (; may_read_next(bytes) && chosen.size() < most_events_at_once; queues_.to_load.pop_front()) {
    KeyQueue& queue = *queues_.to_load.front();
    queue.state = KeyQueue::State::unlisted;
    if (queue.head->strikes > 0) suspect_ = queue.head;
    // An event that has failed will probably fail again, so those behind it stay in the store.
    const bool is_read_alone =
        queue.head == suspect_ || (queue.head->history && !queue.head->history->give_up);
    QueuedEvent* event = queue.head;
    for (std::size_t left = is_read_alone ? 1 : most_read_of_one_key; left > 0; --left) {
      event->is_taken = true;
      bytes += event->bytes;
      chosen.push_back(event);
      event = event->next;
      if (event == nullptr || event->event() != nullptr || event->strikes > 0 ||
          bytes >= 2 * most_bytes_at_once)
        break;
    }
  }
  return chosen;
}

void Parking::read(const std::vector<QueuedEvent*>& events, Mutex& mutex) {
  std::vector<std::uint64_t> ids(events.size());
  std::ranges::transform(events, ids.begin(), &QueuedEvent::parked_id);
  std::vector<std::optional<Event>> found;
  try {
    const MutexUnlock unlock(mutex);
    found = store_->read(ids);
  } catch (const Error&) {
    if (std::ranges::contains(events, suspect_)) suspect_ = nullptr;
    put_back(events);
    throw;
  }
  std::vector<QueuedEvent*> loaded;
  std::unordered_set<KeyQueue*> shortened;
  for (std::size_t i = 0; i < events.size(); ++i) {
    if (found[i]) {
      events[i]->copy = std::make_unique<Event>(*std::move(found[i]));
      loaded_bytes_ += events[i]->bytes;
      loaded.push_back(events[i]);
    } else {
      shortened.insert(events[i]->queue);
      forget(*events[i]);
      queues_.remove(*events[i]);
    }
  }
  for (KeyQueue* queue : shortened) queues_.review(*queue, Clock::now());
  if (!loaded.empty() &&
      (Clock::now() < careful_until_ || std::ranges::contains(loaded, suspect_))) {
    write(loaded, mutex, /*more_strikes=*/1);
  } else {
    put_back(loaded);
  }
}

void Parking::put_back(const std::vector<QueuedEvent*>& events) {
  const auto now = Clock::now();
  for (QueuedEvent* event : events) event->is_taken = false;
  for (const QueuedEvent* event : events) queues_.review(*event->queue, now);
}

void Parking::unload(QueuedEvent& event) {
  if (suspect_ == &event) suspect_ = nullptr;
  loaded_bytes_ -= event.bytes;
  event.copy.reset();
}

void Parking::forget(const QueuedEvent& event) {
  if (suspect_ == &event) suspect_ = nullptr;
  if (event.copy && !is_only_in_memory(event)) loaded_bytes_ -= event.bytes;
  to_erase_.push_back(event.parked_id);
  bytes_ -= event.bytes;
  --event_count_;
  is_over_budget_ = false;
}

ParkingSummary Parking::summary() const {
  return {queues_.parked.size(), event_count_, event_count_ == 0 ? "" : last_error_};
}

std::vector<ParkedKey> Parking::list() const {
  std::vector<ParkedKey> keys;
  for (const KeyQueue* queue : queues_.parked) {
    const FailureHistory history = queue->head->history ? *queue->head->history : FailureHistory();
    keys.push_back({queue->key, queue->parked, history.attempts, history.error,
                    wall_time_of(queue->head->due)});
  }
  std::ranges::sort(keys, {}, &ParkedKey::key);
  return keys;
}

}  // namespace busway
