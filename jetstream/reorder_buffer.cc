#include "jetstream/reorder_buffer.h"

#include <algorithm>

namespace busway::jetstream {
namespace {

// A consumer's new leader looks for expired messages up to 1.5 s after it is elected.
constexpr std::chrono::seconds redelivery_margin{2};
// Counts that are further apart mean that the server, or this process, was away.
constexpr std::chrono::milliseconds longest_between_counts{1500};
// A former leader has one request open at most. More gaps come from a client that keeps pulling.
constexpr int most_unexplained_gaps = 4;
constexpr std::size_t most_bytes_to_reorder = std::size_t{256} * 1024 * 1024;

}  // namespace

bool ReorderBuffer::Missing::note_arrival(const MessageId& stamp) {
  if (messages == 0 || stamp.sequence > through) return false;
  --messages;
  return true;
}

bool ReorderBuffer::add(Delivered delivered, PendingAcks::Arrival arrival) {
  if (keeps_order_ && delivered.consumer_sequence != last_delivery_ + 1)
    on_gap(delivered.consumer_sequence);
  last_delivery_ = delivered.consumer_sequence;
  if (arrival == PendingAcks::Arrival::duplicate) return false;
  if (!wait_) {
    ready_.push_back(std::move(delivered));
    return false;
  }
  bool was_missing = false;
  if (arrival == PendingAcks::Arrival::unknown) {
    was_missing = wait_->inherited.note_arrival(delivered.stamp);
    if (wait_->missing && wait_->missing->note_arrival(delivered.stamp)) was_missing = true;
  }
  wait_->last_was_missing = was_missing;
  wait_->bytes += delivered.message.data().size() + sizeof(Delivered);
  wait_->held.push_back(std::move(delivered));
  release_if_complete();
  return was_missing;
}

void ReorderBuffer::on_gap(std::uint64_t consumer_sequence) {
  const bool was_counted =
      consumer_sequence > last_delivery_ && consumer_sequence <= last_count_ + 1;
  if (was_counted && !wait_) return;
  if (!wait_ && Clock::now() >= shared_until_) wait_.emplace(Wait{});
  // Each count sets `healthy_since`, so the gaps between two counts are taken as one.
  if (wait_ && std::exchange(wait_->healthy_since, {})) ++wait_->unexplained_gaps;
  if (!wait_ || (wait_->unexplained_gaps > most_unexplained_gaps &&
                 Clock::now() - wait_->began_at > ack_wait_ / 2)) {
    shared_until_ = Clock::now() + ack_wait_;
    release();
  } else if (!was_counted) {
    wait_->gap_end = consumer_sequence;
    wait_->missing.reset();
    last_count_ = 0;
  }
}

void ReorderBuffer::on_failure() {
  if (!keeps_order_) return;
  if (!wait_) wait_.emplace(Wait{});
  wait_->missing.reset();
  wait_->healthy_since.reset();
  wait_->unexplained_gaps = 0;
}

void ReorderBuffer::count(const ConsumerInfo& consumer, std::uint64_t known) {
  const Missing missing{consumer.unacknowledged - std::min(known, consumer.unacknowledged),
                        consumer.delivered};
  Wait& wait = wait_ ? *wait_ : wait_.emplace(Wait{});
  if (!std::exchange(keeps_order_, true)) wait.inherited = missing;
  const bool was_recreated = std::exchange(start_, consumer.config.start) != consumer.config.start;
  if (was_recreated) wait.gap_end = 0;
  ack_wait_ = consumer.config.ack_wait;

  // A replicated consumer reports its position a little late.
  if (consumer.consumer_sequence + 1 >= wait.gap_end) {
    const auto is_inherited = [&](const Delivered& held) {
      return held.stamp.sequence > consumer.floor && held.stamp.sequence <= wait.inherited.through;
    };
    const std::uint64_t may_be_hidden = std::ranges::count_if(wait.held, is_inherited);
    wait.inherited.messages = std::min(wait.inherited.messages, missing.messages + may_be_hidden);
    wait.missing = missing;
    last_count_ = consumer.consumer_sequence;
  }
  if (has_waited_enough(wait)) release();
  release_if_complete();
}

// A redelivery can be lost too, and then takes another `ack_wait`. What has not come after three is
// not coming: another client keeps it in progress.
bool ReorderBuffer::has_waited_enough(Wait& wait) const {
  const auto now = Clock::now();
  const bool was_away = now - std::exchange(wait.counted_at, now) > longest_between_counts;
  if (was_away || !wait.healthy_since) wait.healthy_since = now;
  return now - *wait.healthy_since > 3 * ack_wait_ + redelivery_margin;
}

void ReorderBuffer::release_if_complete() {
  if (!wait_) return;
  const bool is_complete =
      wait_->missing && wait_->missing->messages == 0 && wait_->inherited.messages == 0;
  if (is_complete || wait_->bytes > most_bytes_to_reorder) release();
}

void ReorderBuffer::release() {
  if (!wait_) return;
  std::ranges::sort(wait_->held, {}, &Delivered::stamp);
  std::ranges::move(wait_->held, std::back_inserter(ready_));
  wait_.reset();
}

std::optional<Delivered> ReorderBuffer::take() {
  if (ready_.empty()) return {};
  std::optional<Delivered> delivered = std::move(ready_.front());
  ready_.pop_front();
  return delivered;
}

std::uint64_t ReorderBuffer::worth_pulling() const {
  if (!wait_ || !wait_->last_was_missing || !wait_->missing) return 1;
  return std::clamp<std::uint64_t>(wait_->missing->messages, 1, most_replies);
}

void ReorderBuffer::restart() {
  ready_.clear();
  wait_.reset();
  last_delivery_ = last_count_ = 0;
}

}  // namespace busway::jetstream
