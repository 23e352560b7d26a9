#include "bus/routing/sink_queues.h"

namespace busway {

void SinkQueues::add(SinkDelivery delivery, const std::shared_ptr<Origin>& origin) {
  const std::size_t worker = worker_for(*delivery.event);
  const MutexLock lock(mutex_);
  const auto [queue, is_new] = queues_.try_emplace({delivery.trigger.get(), worker});
  ++delivery.trigger->queued_events;
  ++origin->unfinished;
  queue->second.bytes += delivery.event->protobuf().size();
  queue->second.items.push_back({std::move(delivery), origin});
  if (is_new) schedule(queue);
}

std::size_t SinkQueues::worker_for(const Event& event) const {
  if (options_.workers == 1) return 0;
  const std::string key = options_.key ? options_.key(event) : std::string(event.subject());
  return std::hash<std::string_view>()(key.empty() ? event.id() : key) % options_.workers;
}

// A queue gives up its thread now and then, in case there are more queues than threads.
void SinkQueues::schedule(Queues::iterator queue) {
  pool_.add([this, queue] {
    for (const Deadline turn_ends = deadline_after(std::chrono::milliseconds(100));
         serve_one(queue);) {
      if (Clock::now() < turn_ends) continue;
      schedule(queue);
      return;
    }
  });
}

bool SinkQueues::serve_one(Queues::iterator queue) {
  MutexLock lock(mutex_);
  Item item = std::move(queue->second.items.front());
  lock.unlock();
  try {
    caller_.complete(item.delivery, options_.retry, item.origin->stop);
  } catch (const std::exception& error) {
    lock.lock();
    item.origin->failure = std::current_exception();
    const bool is_acknowledged = item.origin->is_acknowledged;
    lock.unlock();
    if (is_acknowledged) caller_.give_up(item.delivery, error.what());
  }
  lock.lock();
  queue->second.items.pop_front();
  queue->second.bytes -= item.delivery.event->protobuf().size();
  --item.delivery.trigger->queued_events;
  const bool has_more = !queue->second.items.empty();
  if (!has_more) queues_.erase(queue);
  if (--item.origin->unfinished == 0) finished_.notify_all();
  lock.unlock();
  return has_more;
}

bool SinkQueues::is_any_full() const {
  return std::ranges::any_of(queues_, [&](const auto& queue) {
    return queue.second.items.size() >= options_.queue_events ||
           queue.second.bytes >= options_.queue_bytes;
  });
}

void SinkQueues::await(Origin& origin) {
  MutexLock lock(mutex_);
  finished_.wait(lock, [&] { return origin.unfinished == 0; });
  if (origin.failure) std::rethrow_exception(origin.failure);
}

void SinkQueues::await_all_or_leave(Origin& origin, const std::function<bool()>& may_leave) {
  MutexLock lock(mutex_);
  while (!queues_.empty()) {
    if (!is_any_full() && !origin.stop.stop_requested()) {
      lock.unlock();
      const bool is_leaving = may_leave();
      lock.lock();
      if (is_leaving && !origin.failure) break;
    }
    finished_.wait_for(lock, std::chrono::milliseconds(1),
                       [&]() REQUIRES(mutex_) { return queues_.empty(); });
  }
  if (origin.failure) std::rethrow_exception(origin.failure);
  origin.is_acknowledged = true;
}

}  // namespace busway
