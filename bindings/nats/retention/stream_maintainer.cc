#include "bindings/nats/retention/stream_maintainer.h"

#include "base/thread.h"
#include "bindings/nats/group_state/checkpoints.h"
#include "bindings/nats/group_state/group_expiry.h"
#include "bindings/nats/namespace/history_setting.h"
#include "bindings/nats/namespace/shared_refusals.h"
#include "bindings/nats/retention/orphaned_dead_letters.h"
#include "bindings/nats/retention/trimming.h"
#include "bus/delivery/log.h"
#include "jetstream/stream_search.h"

namespace busway::nats {
namespace {

using namespace std::chrono_literals;

// Returns true at most once in each interval.
bool is_due(Clock::time_point& next, Clock::duration interval) {
  const auto now = Clock::now();
  if (now < next) return false;
  next = now + interval;
  return true;
}

double fullness(const jetstream::StreamInfo& stream, std::uint64_t more_bytes = 0) {
  return stream.max_bytes ? double(stream.bytes + more_bytes) / double(*stream.max_bytes) : 0;
}

}  // namespace

void StreamMaintainer::start(Publisher& publisher) {
  tenant_budgets_.adopt(read_refusals(client_, client_.api()));
  thread_ = start_thread("busway-streams",
                         [this, &publisher](const std::stop_token& stop) { run(publisher, stop); });
}

void StreamMaintainer::wake() {
  const MutexLock lock(mutex_);
  if (!std::exchange(wake_requested_, true)) wake_signal_.notify_one();
}

void StreamMaintainer::run(Publisher& publisher, const std::stop_token& stop) {
  std::string reported;
  while (true) {
    {
      MutexLock lock(mutex_);
      wake_signal_.wait_for(lock, stop, 2s, [&]() REQUIRES(mutex_) { return wake_requested_; });
      wake_requested_ = false;
    }
    if (stop.stop_requested()) return;
    const auto start = Clock::now();
    bool useful = false;
    try {
      useful = client_.connection().connected() &&
               run_round(publisher, client_.api(10min, stop).with_timeout_per_call(5s));
      reported.clear();
    } catch (const Error& error) {
      if (!stop.stop_requested() && std::exchange(reported, error.what()) != error.what()) {
        log(client_.options(),
            error.code() == ErrorCode::unavailable ? LogLevel::info : LogLevel::error,
            "cannot maintain the streams for now: {}", error.what());
      }
      next_full_check_ = start;
    }
    // Blocked publishers wake this thread constantly. Pausing after a round that achieved nothing
    // keeps that load off the server.
    const auto rest = std::clamp<Clock::duration>(4 * (Clock::now() - start), 10ms, 250ms);
    if (!useful) sleep_until(Clock::now() + rest, stop);
  }
}

bool StreamMaintainer::run_round(Publisher& publisher, const jetstream::Api& api) {
  const std::string& events = client_.layout().events_stream;
  const Publisher::Demand demand = publisher.take_demand();
  std::optional<jetstream::StreamInfo> found = api.find_stream(events);
  if (found) client_.follow_encoding(*found);
  const bool is_full_check = !found || is_due(next_full_check_, 6s);
  const jetstream::StreamInfo stream =
      is_full_check ? client_.ensure_streams(api) : *std::move(found);
  if (fullness(stream, demand.blocked_bytes) < 0.5) slowest_group_.clear();
  publisher.update_capacity(demand, stream, slowest_group_);
  if (is_due(next_refusal_check_, 1s)) tenant_budgets_.adopt(read_refusals(client_, api));
  if (is_full_check) {
    delete_expired_groups(client_, api, peers_);
    delete_orphaned_dead_letters(client_, api, peers_);
  }

  const std::uint64_t wanted = first_sequence_to_keep(api, stream, demand.blocked_bytes);
  if (wanted == 0 && (fullness(stream) < 0.5 || !is_due(next_backlog_check_, 5s))) return true;
  const RetentionNeeds needs = read_retention_needs(client_, api, stream);
  warn_if_behind(needs);
  const bool trimmed = trim(client_, api, peers_, stream, needs, wanted) ||
                       (wanted > needs.first_unacknowledged &&
                        trim_past_backlogs(api, stream, wanted, demand.blocked_bytes));
  // Errors name the slowest group only when trimming can free nothing more.
  slowest_group_ = trimmed ? "" : needs.slowest_group;
  publisher.update_capacity(demand, trimmed ? api.stream(events) : stream, slowest_group_);
  if (trimmed && is_due(next_sweep_, 1min)) sweep_checkpoints(client_, api, stream.first);
  return trimmed || demand.blocked_bytes == 0;
}

// Returns the first sequence to keep, or 0 if nothing needs to be trimmed.
std::uint64_t StreamMaintainer::first_sequence_to_keep(const jetstream::Api& api,
                                                       const jetstream::StreamInfo& stream,
                                                       std::uint64_t blocked_bytes) {
  if (stream.messages == 0) return 0;
  // Trimming stops at half full, which leaves history for new consumer groups, and lets subscribers
  // without a group lag somewhat.
  if (const double full = fullness(stream, blocked_bytes); full >= 0.75) {
    const double share = std::min(1.0, (full - 0.5) / fullness(stream));
    // It counts back from the end, because older events may have been trimmed by channel.
    return stream.last + 2 - stream.messages +
           static_cast<std::uint64_t>(share * double(stream.messages - 1));
  }
  const auto history = history_of(stream).value_or(std::chrono::milliseconds::max());
  const auto now = Time::now().to_chrono<std::chrono::milliseconds>();
  if (now - stream.first_time.to_chrono<std::chrono::milliseconds>() > history &&
      is_due(next_age_check_, std::min<std::chrono::milliseconds>(history / 10, 1min))) {
    return jetstream::sequence_at(api, client_.layout().events_stream, stream, now - history);
  }
  return 0;
}

// The more of the stream the backlogs take, the less of the newer history can stay.
bool StreamMaintainer::trim_past_backlogs(const jetstream::Api& api,
                                          const jetstream::StreamInfo& stream, std::uint64_t wanted,
                                          std::uint64_t blocked_bytes) {
  if (Clock::now() < next_trim_by_channel_ + (blocked_bytes > 0 ? 0s : 2s)) return false;
  const bool trimmed = trim_by_channel(client_, api, peers_, stream, wanted) ||
                       (fullness(stream, blocked_bytes) >= 0.875 &&
                        trim_by_channel(client_, api, peers_, stream, stream.last + 1));
  if (!trimmed) next_trim_by_channel_ = deadline_after(250ms);
  return trimmed;
}

void StreamMaintainer::warn_if_behind(const RetentionNeeds& needs) {
  if (needs.slowest_share >= 0.5 && is_due(next_warning_, 1min)) {
    log(client_.options(), LogLevel::warning,
        "consumer group {} is behind: its backlog holds {:.0f}% of the stream {}, and publishers "
        "will block when that is full",
        quote(needs.slowest_group), 100 * needs.slowest_share, client_.layout().events_stream);
  }
}

}  // namespace busway::nats
