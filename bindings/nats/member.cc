// A member's thread: when it works, and what it pulls.

#include "bindings/nats/member.h"

#include <cmath>

#include "bus/log.h"

namespace busway::nats {

using namespace std::chrono_literals;

Member::Member(SubscriberPlan subscriber_plan, std::shared_ptr<Session> session)
    : Subscriber(std::move(subscriber_plan), session->graveyard, /*queues_itself=*/false),
      session_(std::move(session)),
      place_(session_->place),
      standing_(place_, session_->presence, plan()),
      pull_connection_(place_.borrow_connection()),
      puller_(pull_connection_, place_.layout().events_stream, standing_.consumer()),
      assembler_([this](std::string_view channel, const jetstream::Stamp& after) {
        return standing_.expects(channel, after);
      }),
      checked_generation_(place_.connection().generation() + pull_connection_.generation()) {
  if (plan().options.exclusive) {
    lease_ = std::make_unique<Lease>(place_, standing_.consumer(), standing_.ack_wait());
  }
  standing_.seat().working = may_work();
}

jetstream::Api Member::api(std::chrono::milliseconds timeout) {
  return place_.api(timeout, dispatcher().stop_token());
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
  standing_.seat().working = true;
  if (!std::exchange(has_begun_, true) && plan().named()) begin();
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
        api.find_stream(place_.layout().events_stream)
            ? api.find_consumer(place_.layout().events_stream, standing_.consumer())
            : std::nullopt;
    if (!consumer || consumer->unacknowledged == 0) return;
    // What another member has in hand will not come again, and between members there is no order.
    const Patience briefly{deadline_after(50ms), dispatcher().stop_token()};
    while (!plan().options.exclusive && !standing_.is_shared() && briefly.pause(1ms)) {
    }
    if (!standing_.is_shared()) puller_.resume_in_order(*consumer);
  });
}

// A member that was leaving as this one began has since taken more, or finished some.
void Member::review_resumption() {
  if (standing_.is_shared()) {
    puller_.stop_resuming();
  } else if (Clock::now() - reviewed_at_ > 250ms) {
    reviewed_at_ = Clock::now();
    try {
      const auto consumer =
          api(500ms).find_consumer(place_.layout().events_stream, standing_.consumer());
      if (consumer && puller_.resuming()) puller_.resume_in_order(*consumer);
    } catch (const Error& error) {
      note_error(error);
    }
  }
}

void Member::stand_by() {
  if (dispatcher().halted()) return;
  if (standing_.seat().working.exchange(false)) {
    for (Work& work : running_) work.batch.abandon();
    while (dispatcher().busy()) std::this_thread::sleep_for(5ms);
    hand_back();
  }
  lapsed_ = has_begun_ = false;
  sleep_until(Clock::now() + 20ms, dispatcher().stop_token());
}

void Member::look_after_consumer() {
  if (const std::uint64_t before = standing_.seat().gap_before.exchange(0)) tell_of_gap(before);
  const std::uint64_t generation = place_.connection().generation() + pull_connection_.generation();
  must_check_ = must_check_ || puller_.take_suspicion() || generation != checked_generation_;
  const auto since = Clock::now() - checked_at_;
  // The floor is noted now and then, to resume from if the consumer should vanish.
  const bool is_due = must_check_ ? since > 250ms : acknowledged_since_check_ && since > 2s;
  if ((!is_due && !standing_.seat().name_changed) || !place_.connection().connected()) return;
  try {
    if (standing_.seat().name_changed.exchange(false)) standing_.reload(api(1s));
    const Standing::Checked checked = standing_.check(api(must_check_ ? 2s : 500ms));
    if (checked.recreated) {
      log(*plan().bus, LogLevel::warning, "the consumer of subscriber {} was gone; made it again",
          quote(plan().name));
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
  log(*plan().bus, LogLevel::warning, "subscriber {} {}", quote(plan().name), message);
  dispatcher().attempts().set_last_error(message);
  ++gaps_;
}

void Member::request_frames() {
  const SubscribeOptions& options = plan().options;
  std::size_t frames = max_frames_per_pull;
  if (options.when_full != WhenFull::drop) {
    const std::size_t appetite = dispatcher().appetite(horizon);
    const std::size_t in_hand = assembler_.events() + running_events_;
    const bool is_hungry =
        in_hand < appetite && assembler_.bytes() + running_bytes_ < options.queue_bytes;
    frames = is_hungry ? std::size_t(std::ceil(double(appetite - in_hand) / events_per_frame_)) : 0;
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
    standing_.note_delivered(delivered->stamp);
    Arrival arrival(*std::move(delivered), place_.layout(), place_.options());
    const double events = double(std::max<std::size_t>(arrival.content.events.size(), 1));
    events_per_frame_ += (events - events_per_frame_) / (events > events_per_frame_ ? 2 : 8);
    assembler_.add(std::move(arrival));
  }
  if (assembler_.awaited() > 0 &&
      (standing_.is_shared() || puller_.quiet_for() > Assembler::longest_stall)) {
    assembler_.release_all();
  }
}

void Member::wake() {
  woken_ = true;
  if (listening_) puller_.interrupt();
}

void Member::leave() {
  standing_.seat().working = false;
  const std::uint64_t left = unfinished();
  {
    const std::scoped_lock lock(mutex_);
    left_behind_ = left;
  }
  hand_back();
  try {
    if (!plan().named() && place_.connection().connected()) {
      place_.api(2s).delete_consumer(place_.layout().events_stream, standing_.consumer());
    }
  } catch (const Error& error) {
    // It expires by itself.
    note_error(error);
  }
  std::unique_lock lock(mutex_);
  std::unique_ptr<Lease> lease = std::move(lease_);
  lock.unlock();
  lease.reset();
  standing_.rise();
  place_.give_back(pull_connection_);
  session_->exit(*this);
}

void Member::tick() {
  std::unique_lock lock(mutex_);
  if (lease_ && !lease_->held()) {
    // A batch looks only between events, and would miss a lease that lapses and returns inside one.
    for (Work& work : running_) work.batch.abandon();
    return;
  }
  const auto now = Clock::now();
  for (Work& work : running_) {
    if (!plan().named() || work.careful || now - work.recorded_at < 1s) continue;
    work.recorded_at = now;
    for (Work::Frame* frame : work.note_progress()) {
      frame->position.set_unfinished_visit(frame->arrival.delivered.deliveries > 1);
      frame->recorded = true;
      standing_.positions().post(frame->arrival.stamp(), frame->position);
    }
  }
  lock.unlock();
  puller_.keep_alive(standing_.ack_wait() / 8);
  if (!plan().named()) puller_.keep_consumer();
}

bool Member::persist(const std::function<void(const jetstream::Api&)>& function) {
  while (may_work()) {
    try {
      function(api(2s));
      return true;
    } catch (const Error& error) {
      note_error(error);
      session_->keeper.poke();
      sleep_until(Clock::now() + 100ms, dispatcher().stop_token());
    }
  }
  return false;
}

void Member::note_error(const Error& error) {
  if (dispatcher().halted() || std::exchange(reported_error_, error.what()) == error.what()) return;
  dispatcher().attempts().set_last_error(error.what());
  log(*plan().bus, error.code() == ErrorCode::unavailable ? LogLevel::info : LogLevel::error,
      "subscriber {}: {}", quote(plan().name), error.what());
}

}  // namespace busway::nats
