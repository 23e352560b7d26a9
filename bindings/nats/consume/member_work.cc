// What a member does with frames: has them handled, records its place, and settles them.

#include <fmt/format.h>

#include <algorithm>

#include "base/pattern.h"
#include "bindings/nats/consume/member.h"

namespace busway::nats {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t events_for_one_call = 1024;
// An event is blamed once the process has died inside its handler this often in a row.
constexpr std::uint32_t max_strikes = 2;

/// Events that have a strike are tried one at a time in a process, or one subscriber's killer would
/// take another's event along. The wait is bounded, since handlers may wait on each other.
class Trial {
 public:
  Trial(bool alone, const CallContext& context) {
    while (alone && !holds_) {
      holds_ = !under_way.exchange(true);
      if (!holds_ && !context.pause(5ms)) return;
    }
  }
  Trial(const Trial&) = delete;
  Trial& operator=(const Trial&) = delete;
  ~Trial() {
    if (holds_) under_way = false;
  }

 private:
  static inline std::atomic<bool> under_way = false;
  bool holds_ = false;
};

}  // namespace

std::size_t Member::room_for_work() {
  if (config().options.when_full == WhenFull::drop) return events_for_one_call;
  const std::size_t prefetch_target = dispatcher().prefetch_target(horizon);
  if (running_events_ >= prefetch_target) return 0;
  // A single handler takes a group at a time, so that each is acknowledged as soon as it can be.
  const bool gathers = dispatcher().has_workers() || config().handlers[0].many;
  return gathers ? std::min(prefetch_target - running_events_, events_for_one_call) : 1;
}

void Member::start_work() {
  std::list<FrameBatch> started(1);
  FrameBatch& work = started.front();
  for (const std::size_t room = room_for_work(); assembler_.has_ready() && work.size() < room;) {
    std::vector<FrameBatch::Frame> group;
    for (ReceivedFrame& received : assembler_.take()) {
      if (auto frame = admit(std::move(received))) group.push_back(*std::move(frame));
    }
    work.add_group(std::move(group));
  }
  // A frame that could not be admitted is still held, and later ones must not pass it.
  if (!may_work() || work.frames.empty()) return;
  work.begin();
  if (lease_) work.batch.permitted_until = &lease_->held_until();
  if (config().options.when_full == WhenFull::drop) {
    std::size_t queued = 0;
    for (const FrameBatch& earlier : running_) queued += earlier.batch.unsettled();
    const bool has_bytes = running_bytes_ < config().options.queue_bytes;
    work.batch.room = has_bytes ? config().options.queue_events - queued : 0;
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

std::optional<FrameBatch::Frame> Member::admit(ReceivedFrame received) {
  using Claim = GroupMembership::Claim;
  Claim claim = Claim::mine;
  if (!persist([&](const jetstream::Api& api) { claim = membership_.judge(received, api); }))
    return {};
  if (claim == Claim::others) {
    puller_.give_back(received.stamp(), membership_.hand_back_delay(received));
    return {};
  }
  if (claim == Claim::nobodys) {
    puller_.acknowledge({received.stamp()});
    return {};
  }
  FrameBatch::Frame frame{std::move(received)};
  if (membership_.may_have_checkpoint(frame.received) && !persist([&](const jetstream::Api& api) {
        frame.position =
            membership_.checkpoints().load(api, frame.received.stamp()).value_or(frame.position);
      })) {
    return {};
  }
  frame.recorded = membership_.may_have_checkpoint(frame.received);
  if (claim == Claim::overdue || !frame.received.problem.empty()) {
    if (dead_letter_frame(frame)) acknowledge({&frame, 1});
    return {};
  }
  if (frame.recorded) {
    // If the process dies now, the next member will know to be careful.
    records::Checkpoint visited = frame.position;
    visited.set_unfinished_visit(true);
    try_to_record(api(1s), frame.received.stamp(), visited);
  }
  return frame;
}

// Without the record, some events repeat, which is no reason to stop.
void Member::try_to_record(const jetstream::Api& api, const jetstream::MessageId& frame,
                           const records::Checkpoint& position) {
  try {
    membership_.checkpoints().save(api, frame, position);
  } catch (const Error& error) {
    note_error(error);
  }
}

bool Member::dead_letter_frame(const FrameBatch::Frame& frame) {
  const ReceivedFrame& received = frame.received;
  HandlerRunner& runner = dispatcher().runner();
  if (!received.problem.empty()) {
    return runner.dead_letter(
        {.unreadable = received.raw(),
         .reason = received.problem,
         .original_subject = std::string(received.delivered.message.subject())});
  }
  std::string reason =
      fmt::format("no member of {} lists {}. Run one that does and redrive, or drop the channel",
                  quote(config().name), quote(received.channel));
  const char* separator = ":";
  for (const records::ConsumerGroup name = membership_.name();
       const auto& listed : name.channels()) {
    if (!matches(listed.pattern(), received.channel)) continue;
    reason += fmt::format("{} busway subscribers drop-channel {} {}", std::exchange(separator, ";"),
                          quote(config().name), quote(listed.pattern()));
  }
  const std::string_view tenant = config().options.tenant;
  for (std::size_t i = 0; i < received.content.events.size(); ++i) {
    const Event& event = received.content.events[i];
    if (is_settled(frame.position, i) || (!tenant.empty() && event.tenant() != tenant)) continue;
    if (!runner.dead_letter({.event = event, .reason = reason})) return false;
  }
  return true;
}

void Member::run_carefully(FrameBatch& work) {
  const auto wait_for_workers = [&] {
    while (dispatcher().busy()) std::this_thread::sleep_for(100us);
  };
  const auto record = [&](const std::vector<FrameBatch::Frame*>& frames) {
    return persist([&](const jetstream::Api& api) {
      for (const FrameBatch::Frame* frame : frames) {
        membership_.checkpoints().save(api, frame->received.stamp(), frame->position);
      }
    });
  };
  wait_for_workers();
  for (std::size_t i = 0; i < work.size() && may_work(); ++i) {
    if (work.batch.is_settled(i)) continue;
    FrameBatch::Frame& frame = work.frames[work.origin(i).frame];
    const std::uint32_t strikes =
        frame.position.suspect() == work.origin(i).event ? frame.position.strikes() : 0;
    if (strikes >= max_strikes) {
      if (!dispatcher().runner().dead_letter(
              {.event = work.batch.events[i],
               .reason = "the process died each time that it handled this",
               .attempts = static_cast<int>(strikes)})) {
        return;
      }
      work.batch.settle(i);
      continue;
    }
    const Trial trial(/*alone=*/strikes > 0, {deadline_after(1min), dispatcher().stop_token()});
    std::unique_lock lock(mutex_);
    std::vector<FrameBatch::Frame*> changed = work.note_progress();
    if (std::ranges::count(changed, &frame) == 0) changed.push_back(&frame);
    for (FrameBatch::Frame* touched : changed) {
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
    std::list<FrameBatch> finished;
    {
      const std::scoped_lock lock(mutex_);
      finished.splice(finished.end(), running_, current);
    }
    running_events_ -= current->size();
    running_bytes_ -= current->bytes();
    acknowledge(current->frames);
  }
}

// In one call, or a crash could leave half a group to be repeated without the other half.
void Member::acknowledge(std::span<const FrameBatch::Frame> frames) {
  std::vector<jetstream::MessageId> stamps;
  stamps.reserve(frames.size());
  for (const FrameBatch::Frame& frame : frames) stamps.push_back(frame.received.stamp());
  puller_.acknowledge(stamps);
  acknowledged_since_check_ = true;
  last_acknowledged_.store(stamps.back().sequence, std::memory_order_relaxed);
  for (const FrameBatch::Frame& frame : frames) {
    if (!frame.recorded || !client_.connection().connected()) continue;
    try {
      membership_.checkpoints().erase(client_.api(500ms), frame.received.stamp());
    } catch (const Error& error) {
      // Trimming sweeps it up.
      note_error(error);
    }
  }
}

// No handler may be running.
void Member::hand_back() {
  std::list<FrameBatch> unfinished;
  {
    const std::scoped_lock lock(mutex_);
    unfinished.swap(running_);
  }
  const jetstream::Api brief = client_.api(client_.connection().connected() ? 3s : 0s);
  for (FrameBatch& work : unfinished) {
    work.note_progress();
    // A group goes back whole, or the next member would wait for the frames that were done.
    const std::vector<bool> finished = work.finished_groups();
    const auto rest = std::ranges::stable_partition(
        work.frames, [&](const FrameBatch::Frame& frame) { return finished[frame.group]; });
    if (rest.begin() != work.frames.begin()) acknowledge({work.frames.begin(), rest.begin()});
    for (FrameBatch::Frame& frame : rest) {
      if (config().named() && (frame.recorded || count_settled(frame.position) > 0)) {
        frame.position.set_unfinished_visit(false);
        frame.position.clear_strikes();
        try_to_record(brief, frame.received.stamp(), frame.position);
      }
    }
  }
  assembler_.clear();
  running_events_ = running_bytes_ = 0;
  waiting_events_ = 0;
  if (config().named()) puller_.give_back_all(brief.context().deadline);
}

}  // namespace busway::nats
