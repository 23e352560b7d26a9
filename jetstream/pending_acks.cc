#include "jetstream/pending_acks.h"

#include <fmt/format.h>

#include <algorithm>

namespace busway::jetstream {
namespace {

// Each acknowledgement wakes the server. Those that follow each other closely go together.
constexpr std::chrono::microseconds close_acknowledgements{400};
constexpr std::size_t acknowledgements_together = 32;
constexpr std::size_t acknowledgements_remembered = 1024;

bool may_be_unacknowledged(const MessageId& stamp, const ConsumerInfo& consumer) {
  return stamp.sequence > consumer.floor && stamp.sequence <= consumer.delivered;
}

}  // namespace

PendingAcks::Arrival PendingAcks::add(const Delivered& delivered) {
  const MessageId& stamp = delivered.stamp;
  std::string reply(delivered.message.reply());
  const MutexLock lock(mutex_);
  // The server sends a message again when its acknowledgement was lost, or crossed a redelivery.
  // The count of deliveries does not show that: a restarted server may have lost it too.
  if (stamp <= newest_ && std::ranges::count(recent_, stamp, &Acknowledged::stamp) > 0) {
    unsent_.push_back({std::move(reply), "+ACK"});
    return Arrival::duplicate;
  }
  newest_ = std::max(newest_, stamp);
  if (!pending_.insert_or_assign(stamp, Pending{std::move(reply), Clock::now()}).second) {
    return Arrival::duplicate;
  }
  return delayed_.erase(stamp) > 0 ? Arrival::returned : Arrival::unknown;
}

bool PendingAcks::empty() const {
  const MutexLock lock(mutex_);
  return pending_.empty();
}

std::uint64_t PendingAcks::count_known(const ConsumerInfo& consumer) {
  const MutexLock lock(mutex_);
  // One that is long overdue may have been handled by another client.
  const Deadline overdue = Clock::now() - consumer.config.ack_wait;
  std::erase_if(delayed_, [&](const auto& entry) { return entry.second < overdue; });
  const auto counts = [&](const auto& entry) {
    return may_be_unacknowledged(entry.first, consumer);
  };
  return std::ranges::count_if(pending_, counts) + std::ranges::count_if(delayed_, counts);
}

void PendingAcks::acknowledge(const std::vector<MessageId>& stamps) {
  const MutexLock lock(mutex_);
  for (const MessageId& stamp : stamps) {
    auto entry = pending_.extract(stamp);
    if (!entry) continue;
    unsent_.push_back({entry.mapped().reply, "+ACK"});
    if (recent_.size() == acknowledgements_remembered) recent_.pop_front();
    recent_.push_back({stamp, std::move(entry.mapped().reply)});
  }
  const auto now = Clock::now();
  const bool is_close = now - std::exchange(acknowledged_at_, now) < close_acknowledgements;
  if (is_close && pending_.empty() && unsent_.size() < acknowledgements_together) return;
  send_unsent();
}

void PendingAcks::acknowledge_again(const ConsumerInfo& consumer) {
  const MutexLock lock(mutex_);
  send_unsent();
  for (const Acknowledged& entry : recent_) {
    if (may_be_unacknowledged(entry.stamp, consumer)) connection_.publish({entry.reply, "+ACK"});
  }
}

void PendingAcks::give_back(const MessageId& stamp, std::chrono::milliseconds delay) {
  const MutexLock lock(mutex_);
  if (auto entry = pending_.extract(stamp)) {
    unsent_.push_back(
        {std::move(entry.mapped().reply), fmt::format(R"(-NAK {{"delay":{}}})", nanos(delay))});
    delayed_[stamp] = deadline_after(delay);
  }
  send_unsent();
}

void PendingAcks::give_back_all(Deadline deadline) {
  MutexLock lock(mutex_);
  send_unsent();
  std::map<MessageId, Pending> pending = std::exchange(pending_, {});
  delayed_.clear();
  lock.unlock();
  if (pending.empty()) {
    confirm(time_until(deadline));
    return;
  }
  const auto last = pending.extract(std::prev(pending.end()));
  for (const auto& [stamp, entry] : pending) connection_.publish({entry.reply, "-NAK"});
  connection_.request({last.mapped().reply, "-NAK"}, time_until(deadline));
}

void PendingAcks::clear() {
  const MutexLock lock(mutex_);
  pending_.clear();
  delayed_.clear();
  recent_.clear();
  unsent_.clear();
  unconfirmed_.clear();
}

void PendingAcks::keep_alive(std::chrono::milliseconds interval) {
  // Under the lock, since an in-progress after a delayed give-back would cancel the delay.
  const MutexLock lock(mutex_);
  send_unsent();
  const auto now = Clock::now();
  for (auto& [stamp, entry] : pending_) {
    if (now - entry.touched >= interval && connection_.publish({entry.reply, "+WPI"})) {
      entry.touched = now;
    }
  }
}

bool PendingAcks::can_flush() const {
  const MutexLock lock(mutex_);
  return !unsent_.empty() && connection_.connected();
}

void PendingAcks::flush() {
  const MutexLock lock(mutex_);
  send_unsent();
}

// Under the lock, so that whoever asks for confirmation next does so after them.
void PendingAcks::send_unsent() {
  for (; !unsent_.empty(); unsent_.pop_front()) {
    auto& [reply, verb] = unsent_.front();
    if (!connection_.publish({reply, verb})) return;
    if (verb == "+ACK") unconfirmed_ = std::move(reply);
  }
}

void PendingAcks::confirm(std::chrono::milliseconds timeout) {
  MutexLock lock(mutex_);
  send_unsent();
  const Outgoing again{unconfirmed_, "+ACK"};
  lock.unlock();
  // The server takes them in order, and answers one that asks when it has got that far.
  if (again.subject.empty() || !connection_.request(again, timeout).message) return;
  lock.lock();
  if (unconfirmed_ == again.subject) unconfirmed_.clear();
}

}  // namespace busway::jetstream
