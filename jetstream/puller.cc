#include "jetstream/puller.h"

namespace busway::jetstream {

using namespace std::chrono_literals;

Puller::Puller(Connection& connection, const std::string& stream, const std::string& consumer)
    : acks_(connection), requests_(connection, stream, consumer) {}

void Puller::resume_in_order(const ConsumerInfo& consumer) {
  const MutexLock lock(mutex_);
  receive_waiting();
  buffer_.count(consumer, acks_.count_known(consumer));
  if (buffer_.is_waiting()) {
    // A message whose acknowledgement was lost counts as missing too.
    acks_.acknowledge_again(consumer);
  } else {
    requests_.pause_for(0ms);
  }
}

bool Puller::resuming() const {
  const MutexLock lock(mutex_);
  return buffer_.is_waiting();
}

void Puller::want(std::size_t messages) {
  const MutexLock lock(mutex_);
  pull(messages);
}

void Puller::pull(std::size_t messages) {
  // The answer may only be waiting to be read.
  if (requests_.is_late()) receive_waiting();
  requests_.check_health();
  note_failure();
  if (!requests_.can_send()) return;
  if (buffer_.is_waiting()) {
    requests_.send_brief(buffer_.worth_pulling());
  } else if (buffer_.has_ready()) {
    return;
  } else if (requests_.is_flowing() || !acks_.empty()) {
    requests_.send_brief(messages);
  } else {
    requests_.send_idle();
  }
}

std::optional<Delivered> Puller::next(std::chrono::milliseconds timeout) {
  const MutexLock lock(mutex_);
  if (buffer_.is_waiting()) pull(1);
  if (!buffer_.has_ready()) {
    const bool may_gather = timeout > 0ms && acks_.can_flush();
    if (!receive(may_gather ? 1ms : timeout) && may_gather) acks_.flush();
  }
  return buffer_.take();
}

Clock::duration Puller::quiet_for() const {
  const MutexLock lock(mutex_);
  if (!buffer_.keeps_order()) return requests_.quiet_for();
  return buffer_.is_waiting() ? Clock::duration::zero() : requests_.empty_for();
}

bool Puller::receive(std::chrono::milliseconds timeout) {
  PullRequests::Answer answer = requests_.receive(timeout);
  note_failure();
  if (!answer.delivered) return answer.arrived;
  const PendingAcks::Arrival arrival = acks_.add(*answer.delivered);
  const bool is_first_delivery = answer.delivered->deliveries == 1;
  const bool was_missing = buffer_.add(*std::move(answer.delivered), arrival);
  // The server redelivers before it delivers anything new. So the missing messages are not due
  // yet, and each look for them adds a new one to the buffer.
  const bool is_too_soon = buffer_.is_waiting() && is_first_delivery && !was_missing &&
                           arrival == PendingAcks::Arrival::unknown;
  requests_.pause_for(is_too_soon ? 250ms : 0ms);
  return true;
}

void Puller::receive_waiting() {
  while (receive(0ms)) {
  }
}

void Puller::note_failure() {
  if (!requests_.take_failure()) return;
  suspicion_ = true;
  buffer_.on_failure();
}

void Puller::give_back_all(Deadline deadline) {
  acks_.flush();
  const MutexLock lock(mutex_);
  while (requests_.ends_soon() && Clock::now() < deadline) receive(20ms);
  requests_.abandon();
  while (receive(requests_.is_open() ? 1s : 0s)) {
  }
  requests_.close();
  buffer_ = {};
  acks_.give_back_all(deadline);
}

void Puller::forget_all() {
  const MutexLock lock(mutex_);
  requests_.forget();
  buffer_.restart();
  acks_.clear();
}

// The analysis cannot follow try_lock.
void Puller::keep_alive(std::chrono::milliseconds interval) NO_LOCK_ANALYSIS {
  // What arrives while a handler runs must be kept alive too.
  if (const std::unique_lock lock(mutex_, std::try_to_lock); lock && requests_.is_open()) {
    receive_waiting();
  }
  acks_.keep_alive(interval);
}

}  // namespace busway::jetstream
