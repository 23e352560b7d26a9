#include "bindings/nats/scheduling/due_event_publisher.h"

#include <algorithm>
#include <set>

#include "base/text.h"
#include "bindings/nats/scheduling/stored_format.h"
#include "bus/delivery/log.h"

namespace busway::nats {
namespace {

using namespace std::chrono_literals;

constexpr auto stream_check_interval = 1s;
// It must be longer than the time between a bus's notices, or a new event could go unnoticed.
constexpr auto longest_empty_time = 10s;
constexpr auto longest_step_wait = 50ms;
constexpr std::size_t max_headers_per_step = 4096;
constexpr std::size_t max_released_at_once = 256;
constexpr std::size_t max_kibibytes_released_at_once = 4096;
// While the next event is due this soon, published events are collected and deleted together.
constexpr auto longest_busy_gap = 20ms;
constexpr auto purge_interval = 250ms;
constexpr std::size_t least_purged_at_once = 100;
// Cancelled events stay in memory until their due time, or until there are too many of them.
constexpr std::size_t tolerated_cancellations = 100'000;

}  // namespace

DueEventPublisher::DueEventPublisher(NamespaceClient& client, Publisher& publisher,
                                     jetstream::Pipeline& pipeline, std::stop_token abort)
    : client_(client),
      publisher_(publisher),
      abort_(std::move(abort)),
      batch_api_(pipeline, [this] { return api().context(); }),
      follower_(client.connection(), client.layout().scheduled_stream) {}

jetstream::Api DueEventPublisher::api() const { return client_.api(5s, abort_); }

DueEventPublisher::State DueEventPublisher::step() {
  const bool can_purge = published_.size() >= least_purged_at_once;
  if (Clock::now() - checked_at_ >= (can_purge ? purge_interval : stream_check_interval)) {
    if (const State state = check_stream(); state != State::working) return state;
  }
  read_headers();
  // Before the whole stream has been read, an overdue event could overtake an earlier one.
  if (follower_.has_caught_up()) publish_due_events();
  return time_to_wait() < longest_busy_gap ? State::working : finish();
}

DueEventPublisher::State DueEventPublisher::finish() {
  if (published_.size() >= least_purged_at_once) return check_stream();
  delete_published();
  return State::working;
}

// Events that have the same delay are released from the start of the stream. One purge removes them
// for much less than the server would spend on deleting each.
void DueEventPublisher::purge_published() {
  std::ranges::sort(published_);
  auto rest = published_.begin();
  for (std::uint64_t next = stream_.first; rest != published_.end() && *rest <= next; ++rest) {
    next = std::max(next, *rest + 1);
  }
  if (std::cmp_less(rest - published_.begin(), least_purged_at_once)) return;
  api().discard_through(client_.layout().scheduled_stream, *std::prev(rest));
  published_.erase(published_.begin(), rest);
}

void DueEventPublisher::delete_published() {
  batch_api_.delete_messages(client_.layout().scheduled_stream, published_);
  published_.clear();
}

DueEventPublisher::State DueEventPublisher::check_stream() {
  std::optional<jetstream::StreamInfo> found = api().find_stream(client_.layout().scheduled_stream);
  if (!found) return State::idle;
  if (stream_.created.is_set() && found->created != stream_.created) return State::outdated;
  checked_at_ = Clock::now();
  if (found->messages > 0 || found->last != stream_.last) last_in_use_ = checked_at_;
  stream_ = *std::move(found);
  purge_published();
  delete_published();
  if (checked_at_ - last_in_use_ > longest_empty_time) return State::idle;
  return waiting_.size() > stream_.messages * 3 / 2 + tolerated_cancellations ? State::outdated
                                                                              : State::working;
}

// The server read its clock before its answer arrived. One part in a thousand allows for this
// machine's clock running faster than the server's.
WallTime DueEventPublisher::earliest_server_time() const {
  const Clock::duration elapsed = Clock::now() - checked_at_;
  return stream_.server_time.to_chrono() + elapsed - elapsed / 1000;
}

std::chrono::milliseconds DueEventPublisher::time_to_wait() const {
  if (waiting_.empty() || !follower_.has_caught_up()) return longest_step_wait;
  return std::clamp(
      std::chrono::ceil<std::chrono::milliseconds>(waiting_.top().due - earliest_server_time()),
      0ms, longest_step_wait);
}

void DueEventPublisher::read_headers() {
  const jetstream::Api calls = api();
  for (std::size_t count = 0; count < max_headers_per_step; ++count) {
    const auto delivered = follower_.next(calls, count == 0 ? time_to_wait() : 0ms);
    if (!delivered) return;
    if (const auto due = parse_due_line(delivered->message.header(due_header))) {
      const auto bytes = parse_number<std::uint32_t>(delivered->message.header("Nats-Msg-Size"));
      waiting_.push({.due = resolve(*due, delivered->stamp.time.to_chrono()),
                     .sequence = delivered->stamp.sequence,
                     .kibibytes = bytes.value_or(0) / 1024});
    } else {
      report_unreadable(delivered->stamp.sequence, "this version does not know its format");
    }
  }
}

void DueEventPublisher::publish_due_events() {
  std::vector<Entry> batch;
  const WallTime now = earliest_server_time();
  std::size_t kibibytes = 0;
  while (!waiting_.empty() && waiting_.top().due <= now && batch.size() < max_released_at_once &&
         kibibytes < max_kibibytes_released_at_once) {
    kibibytes += batch.emplace_back(waiting_.top()).kibibytes;
    waiting_.pop();
  }
  try {
    if (!batch.empty()) publish(batch);
  } catch (const Error&) {
    for (const Entry& entry : batch) waiting_.push(entry);
    throw;
  }
}

// When this throws, `batch` holds the events that must be tried again.
void DueEventPublisher::publish(std::vector<Entry>& batch) {
  client_.codec().require_key();
  std::vector<jetstream::MessageQuery> queries;
  queries.reserve(batch.size());
  for (const Entry& entry : batch) queries.push_back(jetstream::MessageQuery::at(entry.sequence));
  const auto messages = batch_api_.get_messages(client_.layout().scheduled_stream, queries);

  std::vector<Event> events;
  std::vector<Entry> entries;
  for (std::size_t i = 0; i < messages.size(); ++i) {
    const std::optional<jetstream::StoredMessage>& message = messages[i];
    if (!message) continue;
    try {
      ScheduledEvent scheduled = decode_scheduled_event(*message, client_.codec());
      // The sequence belongs to another event when the stream has just been created again.
      if (scheduled.due != batch[i].due) continue;
      publisher_.check_size(scheduled.event);
      events.push_back(std::move(scheduled.event));
      entries.push_back(batch[i]);
    } catch (const MissingKey&) {
      throw;
    } catch (const Error& error) {
      report_unreadable(message->sequence, error.what());
    }
  }

  try {
    publisher_.send(events, /*confirm=*/true, abort_);
  } catch (const PublishError& error) {
    batch.clear();
    std::set<std::string_view> failed;
    for (const PublishFailure& failure : error.failures()) {
      for (const Event& event : failure.events) failed.insert(event.protobuf());
    }
    for (std::size_t i = 0; i < events.size(); ++i) {
      if (failed.contains(events[i].protobuf())) {
        batch.push_back(entries[i]);
      } else {
        published_.push_back(entries[i].sequence);
      }
    }
    throw;
  }
  for (const Entry& entry : entries) published_.push_back(entry.sequence);
}

void DueEventPublisher::report_unreadable(std::uint64_t sequence, std::string_view reason) {
  if (std::exchange(reported_unreadable_, true)) return;
  log(client_.options(), LogLevel::error,
      "message {} of the stream {} cannot be published, and stays there, as do others like it: {}",
      sequence, client_.layout().scheduled_stream, reason);
}

}  // namespace busway::nats
