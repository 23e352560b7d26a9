// A member's thread: when it works, and what it pulls.

#include "bindings/nats/consume/member.h"

#include <cmath>

#include "bus/delivery/log.h"

namespace busway::nats {

using namespace std::chrono_literals;

Member::Member(SubscriberConfig subscriber_config, std::shared_ptr<Session> session)
    : Subscriber(std::move(subscriber_config), session->dead_letter_queue, /*queues_itself=*/false),
      session_(std::move(session)),
      client_(session_->client),
      membership_(client_, session_->peers, config()),
      pull_connection_(client_.borrow_connection()),
      puller_(pull_connection_, client_.layout().events_stream, membership_.consumer()),
      assembler_([this](std::string_view channel, const jetstream::MessageId& after) {
        return membership_.expects(channel, after);
      }),
      checked_generation_(client_.connection().generation() + pull_connection_.generation()) {
  if (config().options.exclusive) {
    lease_ = std::make_unique<Lease>(client_, membership_.consumer(), membership_.ack_wait());
  }
  membership_.peer().working = may_work();
}

jetstream::Api Member::api(std::chrono::milliseconds timeout) {
  return client_.api(timeout, dispatcher().stop_token());
}

bool Member::may_work() {
  if (lease_ && !lease_->held()) lapsed_ = true;
  return !lapsed_ && !dispatcher().halted();
}

void Member::run() {
  while (!dispatcher().halted()) {
    if (may_work()) {
      step();
    } else {
      stand_by();
    }
  }
}

void Member::step() {
  membership_.peer().working = true;
  if (!std::exchange(has_begun_, true) && config().named()) begin();
  look_after_consumer();
  request_frames();
  receive_frames();
  if (assembler_.has_ready() && room_for_work() > 0 && may_work()) start_work();
  retire_finished_work();
  waiting_events_.store(assembler_.events(), std::memory_order_relaxed);
}

void Member::begin() {
  persist([&](const jetstream::Api& api) {
    const auto consumer =
        api.find_stream(client_.layout().events_stream)
            ? api.find_consumer(client_.layout().events_stream, membership_.consumer())
            : std::nullopt;
    if (!consumer || consumer->unacknowledged == 0) return;
    // What another member has in hand will not come again, and between members there is no order.
    const CallContext briefly{deadline_after(50ms), dispatcher().stop_token()};
    while (!config().options.exclusive && !membership_.is_shared() && briefly.pause(1ms)) {
    }
    if (!membership_.is_shared()) puller_.resume_in_order(*consumer);
  });
}

// A member that was leaving as this one began has since taken more, or finished some.
void Member::review_resumption() {
  if (membership_.is_shared()) {
    puller_.stop_resuming();
  } else if (Clock::now() - reviewed_at_ > 250ms) {
    reviewed_at_ = Clock::now();
    try {
      const auto consumer =
          api(500ms).find_consumer(client_.layout().events_stream, membership_.consumer());
      if (consumer && puller_.resuming()) puller_.resume_in_order(*consumer);
    } catch (const Error& error) {
      note_error(error);
    }
  }
}

void Member::stand_by() {
  if (dispatcher().halted()) return;
  if (membership_.peer().working.exchange(false)) {
    for (FrameBatch& work : running_) work.batch.abandon();
    while (dispatcher().busy()) std::this_thread::sleep_for(5ms);
    hand_back();
  }
  lapsed_ = has_begun_ = false;
  sleep_until(Clock::now() + 20ms, dispatcher().stop_token());
}

void Member::look_after_consumer() {
  if (const std::uint64_t before = membership_.peer().gap_before.exchange(0)) tell_of_gap(before);
  const std::uint64_t generation =
      client_.connection().generation() + pull_connection_.generation();
  must_check_ = must_check_ || puller_.take_suspicion() || generation != checked_generation_;
  const auto since = Clock::now() - checked_at_;
  // The floor is noted now and then, to resume from if the consumer should vanish.
  const bool is_due = must_check_ ? since > 250ms : acknowledged_since_check_ && since > 2s;
  if ((!is_due && !membership_.peer().name_changed) || !client_.connection().connected()) return;
  try {
    if (membership_.peer().name_changed.exchange(false)) membership_.reload(api(1s));
    const GroupMembership::Checked checked = membership_.check(api(must_check_ ? 2s : 500ms));
    if (checked.recreated) {
      log(*config().bus, LogLevel::warning, "the consumer of subscriber {} was gone; made it again",
          quote(config().name));
      puller_.forget_all();
      assembler_.clear();
    }
    if (checked.gap_before != 0) tell_of_gap(checked.gap_before);
    must_check_ = acknowledged_since_check_ = false;
    checked_generation_ = generation;
    reported_error_.clear();
  } catch (const Error& error) {
    note_error(error);
  }
  checked_at_ = Clock::now();
}

void Member::tell_of_gap(std::uint64_t before) {
  const std::string message = fmt::format(
      "missed events before sequence {}: they were trimmed, since it has no name to keep them for",
      before);
  log(*config().bus, LogLevel::warning, "subscriber {} {}", quote(config().name), message);
  dispatcher().runner().set_last_error(message);
  ++gaps_;
}

void Member::request_frames() {
  const SubscribeOptions& options = config().options;
  std::size_t frames = max_frames_per_pull;
  if (options.when_full != WhenFull::drop) {
    const std::size_t prefetch_target = dispatcher().prefetch_target(horizon);
    const std::size_t in_hand = assembler_.events() + running_events_;
    const bool is_hungry =
        in_hand < prefetch_target && assembler_.bytes() + running_bytes_ < options.queue_bytes;
    frames = is_hungry
                 ? std::size_t(std::ceil(double(prefetch_target - in_hand) / events_per_frame_))
                 : 0;
    // The rest of a group is fetched even past those bounds, or it could never be handled.
    if (!assembler_.has_ready()) frames = std::max(frames, assembler_.awaited());
  }
  if (frames > 0) puller_.want(std::min(frames, max_frames_per_pull));
}

std::chrono::milliseconds Member::time_to_listen() {
  if (assembler_.has_ready() && room_for_work() > 0) return 0ms;
  if (assembler_.awaited() > 0 || puller_.resuming()) return 10ms;
  return must_check_ || lease_ ? 100ms : 1s;
}

void Member::receive_frames() {
  if (puller_.resuming()) review_resumption();
  listening_ = true;
  auto delivered = puller_.next(woken_.exchange(false) ? 0ms : time_to_listen());
  listening_ = false;
  for (; delivered; delivered = puller_.next(0ms)) {
    membership_.note_delivered(delivered->stamp);
    ReceivedFrame received(*std::move(delivered), client_.layout(), client_.options());
    const double events = double(std::max<std::size_t>(received.content.events.size(), 1));
    events_per_frame_ += (events - events_per_frame_) / (events > events_per_frame_ ? 2 : 8);
    assembler_.add(std::move(received));
  }
  if (assembler_.awaited() > 0 &&
      (membership_.is_shared() || puller_.quiet_for() > FrameAssembler::longest_stall)) {
    assembler_.release_all();
  }
}

void Member::wake() {
  woken_ = true;
  if (listening_) puller_.interrupt();
}

void Member::leave() {
  membership_.peer().working = false;
  const std::uint64_t left = unfinished();
  {
    const std::scoped_lock lock(mutex_);
    left_behind_ = left;
  }
  hand_back();
  try {
    if (!config().named() && client_.connection().connected()) {
      client_.api(2s).delete_consumer(client_.layout().events_stream, membership_.consumer());
    }
  } catch (const Error& error) {
    // It expires by itself.
    note_error(error);
  }
  std::unique_lock lock(mutex_);
  std::unique_ptr<Lease> lease = std::move(lease_);
  lock.unlock();
  lease.reset();
  membership_.leave();
  client_.give_back(pull_connection_);
  session_->exit(*this);
}

void Member::tick() {
  std::unique_lock lock(mutex_);
  if (lease_ && !lease_->held()) {
    // A batch looks only between events, and would miss a lease that lapses and returns inside one.
    for (FrameBatch& work : running_) work.batch.abandon();
    return;
  }
  const auto now = Clock::now();
  for (FrameBatch& work : running_) {
    if (!config().named() || work.careful || now - work.recorded_at < 1s) continue;
    work.recorded_at = now;
    for (FrameBatch::Frame* frame : work.note_progress()) {
      frame->position.set_unfinished_visit(frame->received.delivered.deliveries > 1);
      frame->recorded = true;
      membership_.checkpoints().post(frame->received.stamp(), frame->position);
    }
  }
  lock.unlock();
  puller_.keep_alive(membership_.ack_wait() / 8);
  if (!config().named()) puller_.keep_consumer();
}

bool Member::persist(const std::function<void(const jetstream::Api&)>& function) {
  while (may_work()) {
    try {
      function(api(2s));
      return true;
    } catch (const Error& error) {
      note_error(error);
      session_->maintainer.wake();
      sleep_until(Clock::now() + 100ms, dispatcher().stop_token());
    }
  }
  return false;
}

void Member::note_error(const Error& error) {
  if (dispatcher().halted() || std::exchange(reported_error_, error.what()) == error.what()) return;
  dispatcher().runner().set_last_error(error.what());
  log(*config().bus, error.code() == ErrorCode::unavailable ? LogLevel::info : LogLevel::error,
      "subscriber {}: {}", quote(config().name), error.what());
}

}  // namespace busway::nats
