#include "bindings/nats/member.h"

#include <cmath>

#include "bus/log.h"
#include "jetstream/history.h"

namespace busway::nats {
namespace {

using namespace std::chrono_literals;

// A member holds about this much work, and leaves the rest to the others of its name.
constexpr auto horizon = 50ms;
constexpr std::size_t max_frames_per_pull = 1024;
constexpr std::size_t events_for_one_call = 1024;
// An event is blamed once the process has died inside its handler this often in a row.
constexpr std::uint32_t max_strikes = 2;

}  // namespace

Member::Member(SubscriberPlan subscriber_plan, std::shared_ptr<Session> session)
    : Subscriber(std::move(subscriber_plan), session->graveyard, /*queues_itself=*/false),
      session_(std::move(session)),
      place_(session_->place),
      standing_(place_, session_->presence, plan()),
      puller_(place_.connection(), place_.layout().events_stream, standing_.consumer()),
      assembler_([this](std::string_view channel) { return standing_.expects(channel); }),
      checked_generation_(place_.connection().generation()) {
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
  look_after_consumer();
  request_frames();
  receive_frames();
  if (assembler_.has_ready() && room_for_work() > 0 && may_work()) start_work();
  retire_finished_work();
  waiting_events_.store(assembler_.events(), std::memory_order_relaxed);
}

void Member::stand_by() {
  if (dispatcher().halted()) return;
  if (standing_.seat().working.exchange(false)) {
    for (Work& work : running_) work.batch.abandon();
    while (dispatcher().busy()) std::this_thread::sleep_for(5ms);
    hand_back();
  }
  lapsed_ = false;
  sleep_until(Clock::now() + 20ms, dispatcher().stop_token());
}

void Member::look_after_consumer() {
  if (const std::uint64_t before = standing_.seat().gap_before.exchange(0)) tell_of_gap(before);
  const std::uint64_t generation = place_.connection().generation();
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
  if (assembler_.awaited() > 0) return 10ms;
  return must_check_ || lease_ ? 100ms : 1s;
}

void Member::receive_frames() {
  listening_ = true;
  auto delivered = puller_.next(woken_.exchange(false) ? 0ms : time_to_listen());
  listening_ = false;
  for (; delivered; delivered = puller_.next(0ms)) {
    standing_.note_delivered(delivered->stamp.sequence);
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

std::size_t Member::room_for_work() {
  if (plan().options.when_full == WhenFull::drop) return events_for_one_call;
  const std::size_t appetite = dispatcher().appetite(horizon);
  if (running_events_ >= appetite) return 0;
  // A single handler takes a group at a time, so that each is acknowledged as soon as it can be.
  const bool gathers = dispatcher().has_workers() || plan().handlers[0].many;
  return gathers ? std::min(appetite - running_events_, events_for_one_call) : 1;
}

void Member::start_work() {
  std::list<Work> started(1);
  Work& work = started.front();
  for (const std::size_t room = room_for_work(); assembler_.has_ready() && work.size() < room;) {
    std::vector<Work::Frame> group;
    for (Arrival& arrival : assembler_.take()) {
      if (auto frame = admit(std::move(arrival))) group.push_back(*std::move(frame));
    }
    work.add_group(std::move(group));
  }
  // A frame that could not be admitted is still held, and later ones must not pass it.
  if (!may_work() || work.frames.empty()) return;
  work.begin();
  if (plan().options.when_full == WhenFull::drop) {
    std::size_t queued = 0;
    for (const Work& earlier : running_) queued += earlier.batch.unsettled();
    const bool has_bytes = running_bytes_ < plan().options.queue_bytes;
    work.batch.room = has_bytes ? plan().options.queue_events - queued : 0;
  }
  running_events_ += work.size();
  running_bytes_ += work.bytes();
  waiting_events_.store(assembler_.events(), std::memory_order_relaxed);
  {
    const std::scoped_lock lock(mutex_);
    running_.splice(running_.end(), started);
  }
  // The next frames travel while these are handled.
  request_frames();
  if (work.careful) {
    run_carefully(work);
  } else {
    dispatcher().dispatch(work.batch);
  }
}

std::optional<Work::Frame> Member::admit(Arrival arrival) {
  using Claim = Standing::Claim;
  Claim claim = Claim::mine;
  if (!persist([&](const jetstream::Api& api) { claim = standing_.judge(arrival, api); }))
    return {};
  if (claim == Claim::others) {
    const auto returns = static_cast<std::int64_t>(arrival.delivered.deliveries);
    puller_.give_back(arrival.stamp(), std::min(20ms * returns, 2000ms));
    return {};
  }
  if (claim == Claim::nobodys) {
    puller_.acknowledge(arrival.stamp());
    return {};
  }
  Work::Frame frame{std::move(arrival)};
  if (standing_.may_have_position(frame.arrival) && !persist([&](const jetstream::Api& api) {
        frame.position =
            standing_.positions().load(api, frame.arrival.stamp()).value_or(frame.position);
      })) {
    return {};
  }
  frame.recorded = standing_.may_have_position(frame.arrival);
  if (claim == Claim::overdue || !frame.arrival.problem.empty()) {
    if (bury_frame(frame)) acknowledge(frame);
    return {};
  }
  if (frame.recorded) {
    // If the process dies now, the next member will know to be careful.
    records::Position visited = frame.position;
    visited.set_unfinished_visit(true);
    standing_.positions().post(frame.arrival.stamp(), visited);
  }
  return frame;
}

bool Member::bury_frame(const Work::Frame& frame) {
  const Arrival& arrival = frame.arrival;
  Attempts& attempts = dispatcher().attempts();
  if (!arrival.problem.empty()) {
    return attempts.bury({.unreadable = arrival.raw(),
                          .reason = arrival.problem,
                          .original_subject = std::string(arrival.delivered.message.subject())});
  }
  const std::string reason = fmt::format(
      "no member of {0} lists {1}. Run one that does and redrive, or drop the channel: busway "
      "subscribers drop-channel {0} {1}",
      quote(plan().name), quote(arrival.channel));
  const std::string_view tenant = plan().options.tenant;
  for (std::size_t i = 0; i < arrival.content.events.size(); ++i) {
    const Event& event = arrival.content.events[i];
    if (is_settled(frame.position, i) || (!tenant.empty() && event.tenant() != tenant)) continue;
    if (!attempts.bury({.event = event, .reason = reason})) return false;
  }
  return true;
}

void Member::run_carefully(Work& work) {
  const auto wait_for_workers = [&] {
    while (dispatcher().busy()) std::this_thread::sleep_for(100us);
  };
  const auto record = [&](const std::vector<Work::Frame*>& frames) {
    return persist([&](const jetstream::Api& api) {
      for (const Work::Frame* frame : frames) {
        standing_.positions().save(api, frame->arrival.stamp(), frame->position);
      }
    });
  };
  wait_for_workers();
  for (std::size_t i = 0; i < work.size() && may_work(); ++i) {
    if (work.batch.is_settled(i)) continue;
    Work::Frame& frame = work.frames[work.origin(i).frame];
    const std::uint32_t strikes =
        frame.position.suspect() == work.origin(i).event ? frame.position.strikes() : 0;
    if (strikes >= max_strikes) {
      if (!dispatcher().attempts().bury(
              {.event = work.batch.events[i],
               .reason = "the process died each time that it handled this",
               .attempts = static_cast<int>(strikes)})) {
        return;
      }
      work.batch.settle(i);
      continue;
    }
    std::unique_lock lock(mutex_);
    std::vector<Work::Frame*> changed = work.note_progress();
    if (std::ranges::count(changed, &frame) == 0) changed.push_back(&frame);
    for (Work::Frame* touched : changed) {
      touched->recorded = true;
      touched->position.set_unfinished_visit(true);
    }
    frame.position.set_suspect(work.origin(i).event);
    frame.position.set_strikes(strikes + 1);
    lock.unlock();
    if (!record(changed)) return;
    dispatcher().dispatch(work.batch, i, i + 1);
    wait_for_workers();
  }
}

void Member::retire_finished_work() {
  for (auto work = running_.begin(); work != running_.end();) {
    const auto current = work++;
    if (current->batch.running()) continue;
    if (current->batch.unsettled() > 0) {
      lapsed_ = lapsed_ || current->batch.abandoned();
      continue;
    }
    std::list<Work> finished;
    {
      const std::scoped_lock lock(mutex_);
      finished.splice(finished.end(), running_, current);
    }
    running_events_ -= current->size();
    running_bytes_ -= current->bytes();
    for (const Work::Frame& frame : current->frames) acknowledge(frame);
  }
}

void Member::acknowledge(const Work::Frame& frame) {
  puller_.acknowledge(frame.arrival.stamp());
  acknowledged_since_check_ = true;
  if (!frame.recorded || !place_.connection().connected()) return;
  try {
    standing_.positions().erase(place_.api(500ms), frame.arrival.stamp());
  } catch (const Error& error) {
    // Trimming sweeps it up.
    note_error(error);
  }
}

// No handler may be running.
void Member::hand_back() {
  std::list<Work> unfinished;
  {
    const std::scoped_lock lock(mutex_);
    unfinished.swap(running_);
  }
  const jetstream::Api brief = place_.api(place_.connection().connected() ? 3s : 0s);
  for (Work& work : unfinished) {
    work.note_progress();
    // A group goes back whole, or the next member would wait for the frames that were done.
    const std::vector<bool> finished = work.finished_groups();
    for (Work::Frame& frame : work.frames) {
      if (finished[frame.group]) {
        acknowledge(frame);
      } else if (plan().named() && (frame.recorded || count_settled(frame.position) > 0)) {
        frame.position.set_unfinished_visit(false);
        frame.position.clear_strikes();
        try {
          standing_.positions().save(brief, frame.arrival.stamp(), frame.position);
        } catch (const Error& error) {
          note_error(error);
        }
      }
    }
  }
  assembler_.clear();
  running_events_ = running_bytes_ = 0;
  waiting_events_ = 0;
  if (plan().named()) puller_.give_back_all(brief.patience().deadline);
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
  session_->exit(*this);
}

void Member::tick() {
  std::unique_lock lock(mutex_);
  if (lease_ && !lease_->held()) {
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

template <class Function>
bool Member::persist(Function function) {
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

bool Member::wait_caught_up(Deadline deadline, bool with_other_buses) {
  const std::string& stream = place_.layout().events_stream;
  const jetstream::Api patient(place_.connection(), {deadline, dispatcher().stop_token()});
  std::optional<std::uint64_t> target;
  for (std::chrono::microseconds wait = 200us; !dispatcher().halted();
       wait = std::min<std::chrono::microseconds>(wait * 3 / 2, 20ms)) {
    try {
      if (!target) {
        target =
            with_other_buses ? patient.stream(stream).last : session_->publisher.last_sequence();
      }
      if (target == 0) return true;
      const auto consumer = patient.find_consumer(stream, standing_.consumer());
      if (consumer && consumer->floor >= target) return true;
      if (consumer && (consumer->undelivered + consumer->unacknowledged == 0 || wait == 20ms)) {
        const auto owed = jetstream::oldest_owed(patient, stream, *consumer);
        if (!owed || owed->sequence > target) return true;
      }
    } catch (const Error&) {
      wait = 20ms;
    }
    if (Clock::now() >= deadline) return false;
    sleep_until(std::min(deadline, Clock::now() + wait), dispatcher().stop_token());
  }
  return true;
}

void Member::finish_accepted(Deadline deadline) {
  session_->publisher.wait_sent({deadline});
  wait_caught_up(deadline, /*with_other_buses=*/false);
}

Backlog Member::backlog(std::uint64_t through, std::chrono::milliseconds timeout) {
  const records::Name name = standing_.name();
  BacklogQuery query{.name = &name, .through = through};
  Backlog in_hand{waiting_events_};
  {
    const std::scoped_lock lock(mutex_);
    for (const Work& work : running_) {
      for (std::size_t i = 0; i < work.size(); ++i) {
        const jetstream::Stamp& stamp = work.frames[work.origin(i).frame].arrival.stamp();
        const bool settled = work.batch.is_settled(i);
        query.settled[stamp.sequence] += settled ? 1 : 0;
        in_hand.events += settled ? 0 : 1;
        if (!settled && !in_hand.oldest.is_set()) in_hand.oldest = stamp.time;
      }
    }
  }
  if (!place_.connection().connected()) return in_hand;
  try {
    const jetstream::Api brief = place_.api(timeout);
    const auto consumer = brief.find_consumer(place_.layout().events_stream, standing_.consumer());
    return consumer ? measure_backlog(place_, brief, *consumer, query) : in_hand;
  } catch (const Error&) {
    return in_hand;
  }
}

std::uint64_t Member::unfinished() {
  if (const std::scoped_lock lock(mutex_); left_behind_) return *left_behind_;
  const std::uint64_t accepted_through = session_->publisher.last_sequence();
  return accepted_through == 0 ? 0 : backlog(accepted_through, 1s).events;
}

void Member::report(SubscriberStats& stats) {
  stats.gaps = gaps_;
  if (ended()) return;
  const Backlog owed = backlog(std::numeric_limits<std::uint64_t>::max(), 5s);
  stats.backlog = owed.events;
  if (owed.oldest.is_set()) {
    stats.oldest_age = std::max(Time::now().to_chrono() - owed.oldest.to_chrono(), 0ns);
  }
}

}  // namespace busway::nats
