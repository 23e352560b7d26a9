#include "bindings/nats/scheduling/releaser.h"

#include "base/thread.h"
#include "bindings/nats/group_state/lease.h"
#include "bindings/nats/namespace/record_codec.h"
#include "bindings/nats/scheduling/due_event_publisher.h"
#include "bus/delivery/log.h"

namespace busway::nats {
namespace {

using namespace std::chrono_literals;

// No consumer group's escaped name looks like this.
constexpr const char* releaser_lease = "~scheduled";
// Every bus must use the same duration, so this is not the `ack_wait` option.
constexpr auto releaser_lease_duration = 4s;
constexpr auto notice_interval = 1s;
constexpr auto idle_look_interval = 20s;
constexpr auto standby_look_interval = 2s;
constexpr auto time_to_finish_batch = 1s;

}  // namespace

Releaser::Releaser(NamespaceClient& client, Publisher& publisher)
    : client_(client),
      publisher_(publisher),
      notices_(client.connection(), client.layout().notices_prefix()) {}

void Releaser::announce() {
  const MutexLock lock(mutex_);
  notice_pending_ = true;
  if (stopped_ || Clock::now() >= next_notice_) send_notice();
  if (!running_) start();
}

void Releaser::send_notice() {
  notice_pending_ = !client_.connection().publish({notices_.prefix() + "scheduled"});
  next_notice_ = Clock::now() + notice_interval;
}

void Releaser::tick() {
  const MutexLock lock(mutex_);
  if (stopped_) return;
  const auto now = Clock::now();
  if (notice_pending_ && now >= next_notice_) send_notice();
  // Notices may have been sent before this connection listened.
  bool wanted = notices_.renew() || now >= next_look_;
  if (!client_.connection().connected()) return;
  while (notices_.next(0ms).message) wanted = true;
  if (wanted) start();
}

void Releaser::start() {
  next_look_ = Clock::now() + idle_look_interval;
  look_wanted_ = true;
  changed_.notify_all();
  if (running_ || stopped_) return;
  try {
    thread_ = start_thread("busway-schedule", [this](const std::stop_token& stop) { run(stop); });
    running_ = true;
  } catch (const Error& error) {
    log(client_.options(), LogLevel::info, "cannot look for scheduled events: {}", error.what());
  }
}

void Releaser::stop() {
  MutexLock lock(mutex_);
  if (std::exchange(stopped_, true)) return;
  const bool may_hold_lease = competing_;
  std::jthread ending = std::move(thread_);
  ending.request_stop();
  // Cutting a batch short would make the next releaser publish it again.
  if (may_hold_lease) {
    changed_.wait_for(lock, time_to_finish_batch, [this]() REQUIRES(mutex_) { return !running_; });
  }
  lock.unlock();
  abort_.request_stop();
  ending = {};
  lock.lock();
  if (notice_pending_ || may_hold_lease) send_notice();
  notices_.close();
}

void Releaser::run(const std::stop_token& stop) {
  MutexLock lock(mutex_);
  while (look_wanted_ && !stop.stop_requested()) {
    look_wanted_ = false;
    lock.unlock();
    bool stands_by = true;
    try {
      stands_by = compete(stop);
    } catch (const Error& error) {
      if (!stop.stop_requested()) report(error);
    }
    competing_ = false;
    lock.lock();
    if (stands_by) {
      changed_.wait_for(lock, stop, standby_look_interval,
                        [this]() REQUIRES(mutex_) { return look_wanted_; });
      look_wanted_ = true;
    }
  }
  running_ = false;
  changed_.notify_all();
}

bool Releaser::compete(const std::stop_token& stop) {
  const jetstream::Api api = client_.api(5s, stop);
  const auto stream = api.find_stream(client_.layout().scheduled_stream);
  if (!stream || stream->messages == 0) return false;
  if (Clock::now() >= rests_until_ && lease_seems_free(api)) release_while_holding_lease(stop);
  return true;
}

// A Lease asks the server several times a second, so a bus makes one only when it could win.
bool Releaser::lease_seems_free(const jetstream::Api& api) {
  const auto stored =
      client_.records(api).get(client_.layout().state_subject("lease", releaser_lease));
  if (!stored || decode_record<records::Lease>(*stored).holder().empty()) return true;
  if (std::exchange(lease_revision_, stored->sequence) != stored->sequence) {
    lease_changed_at_ = Clock::now();
  }
  return Clock::now() - lease_changed_at_ > releaser_lease_duration / 4;
}

void Releaser::release_while_holding_lease(const std::stop_token& stop) {
  competing_ = true;
  const Lease lease(client_, releaser_lease, releaser_lease_duration);
  std::optional<DueEventPublisher> due_events;
  // This is long enough to take over from a holder that has died.
  for (auto last_held = Clock::now();
       !stop.stop_requested() && Clock::now() - last_held < 2 * releaser_lease_duration;) {
    if (!lease.held()) {
      sleep_until(Clock::now() + 20ms, stop);
      continue;
    }
    last_held = Clock::now();
    if (!pipeline_) pipeline_.emplace(client_.connection());
    if (!due_events) due_events.emplace(client_, publisher_, *pipeline_, abort_.get_token());
    try {
      const DueEventPublisher::State state = due_events->step();
      if (state == DueEventPublisher::State::idle) return;
      if (state == DueEventPublisher::State::outdated) due_events.reset();
      last_report_.clear();
    } catch (const MissingKey& error) {
      // Another bus may have the key, so this one leaves the lease to it.
      report(error);
      rests_until_ = deadline_after(3 * releaser_lease_duration);
      break;
    } catch (const Error& error) {
      report(error);
      sleep_until(Clock::now() + 250ms, stop);
      last_held = Clock::now();
    }
  }
  try {
    if (due_events) due_events->finish();
  } catch (const Error& error) {
    report(error);
  }
}

void Releaser::report(const Error& error) {
  if (abort_.stop_requested() || std::exchange(last_report_, error.what()) == error.what()) return;
  log(client_.options(),
      error.code() == ErrorCode::unavailable && dynamic_cast<const MissingKey*>(&error) == nullptr
          ? LogLevel::info
          : LogLevel::warning,
      "cannot release scheduled events for now: {}", error.what());
}

}  // namespace busway::nats
