#include "bindings/nats/consume/frame_admission.h"

#include <fmt/format.h>

#include "base/pattern.h"

namespace busway::nats {

using namespace std::chrono_literals;

FrameAdmission::FrameAdmission(Subscriber& member, const Dispatcher& dispatcher,
                               jetstream::Puller& puller, GroupMembership& membership,
                               OpenFrames& open_frames, ServerCalls& calls)
    : member_(member),
      dispatcher_(dispatcher),
      puller_(puller),
      membership_(membership),
      open_frames_(open_frames),
      calls_(calls),
      unclaimed_(member.config().bus->jetstream.unclaimed_timeout) {}

std::list<FrameBatch> FrameAdmission::take(FrameAssembler& assembler, std::size_t events) {
  std::list<FrameBatch> taken(1);
  FrameBatch& batch = taken.front();
  while (batch.size() < events && (is_stalled() || assembler.has_ready())) {
    if (!is_stalled()) {
      set_ = assembler.take();
      next_ = 0;
    }
    calls_.attempt(2s, [&](const jetstream::Api& api) {
      while (is_stalled() && admit(set_[next_], api)) ++next_;
    });
    if (is_stalled()) break;
    batch.add_set(std::exchange(admitted_, {}));
    batch.leader_takes_all = std::exchange(leader_takes_all_, true) && batch.leader_takes_all;
  }
  if (batch.frames.empty()) return {};
  batch.begin();
  for (std::size_t i = 0; !member_.config().options.tenant.empty() && i < batch.size(); ++i) {
    if (!is_for_tenant(batch.batch.events[i])) batch.batch.settle(i);
  }
  return taken;
}

void FrameAdmission::clear() {
  set_.clear();
  admitted_.clear();
  next_ = 0;
}

bool FrameAdmission::is_for_tenant(const Event& event) const {
  const std::string& tenant = member_.config().options.tenant;
  return tenant.empty() || event.tenant() == tenant;
}

bool FrameAdmission::admit(ReceivedFrame& received, const jetstream::Api& api) {
  const bool has_checkpoint = checkpointed_.contains(received.stamp().sequence);
  if (has_checkpoint) checkpointed_and_given_back_.erase(received.stamp().sequence);
  if (!membership_.is_owed(received, api)) {
    puller_.acknowledge({received.stamp()});
    return true;
  }
  const bool leader_takes = matches_any(member_.config().channels, received.channel);
  const bool is_claimed = leader_takes || dispatcher_.anyone_takes(received.channel);
  if (is_claimed) {
    unclaimed_.note_claimed(received.channel);
  } else if (const auto delay = unclaimed_.delay_for(received)) {
    if (has_checkpoint) checkpointed_and_given_back_.insert(received.stamp().sequence);
    puller_.give_back(received.stamp(), *delay);
    return true;
  }
  const bool is_recorded = has_checkpoint || (is_after_crash_ && received.delivered.deliveries > 1);
  records::Checkpoint checkpoint;
  if (has_checkpoint)
    checkpoint = membership_.checkpoints().load(api, received.stamp()).value_or(checkpoint);
  if (!is_claimed || !received.problem.empty()) {
    if (!(received.problem.empty() ? dead_letter_unclaimed(received, checkpoint)
                                   : dead_letter_unreadable(received))) {
      return false;
    }
    const FrameBatch::Frame done{std::move(received), {}, is_recorded};
    open_frames_.acknowledge({&done, 1});
    return true;
  }
  if (is_recorded) {
    // If this process dies too, the next leader will search the frame for a poison event.
    records::Checkpoint visited = checkpoint;
    visited.set_unfinished_visit(true);
    calls_.attempt(1s, [&](const jetstream::Api& brief) {
      membership_.checkpoints().save(brief, received.stamp(), visited);
    });
  }
  highest_admitted_ = std::max(highest_admitted_, received.stamp().sequence);
  leader_takes_all_ = leader_takes_all_ && leader_takes;
  admitted_.push_back({std::move(received), std::move(checkpoint), is_recorded});
  return true;
}

bool FrameAdmission::dead_letter_unreadable(const ReceivedFrame& received) {
  return member_.workers().runner().dead_letter(
      {.unreadable = received.raw(),
       .reason = received.problem,
       .original_subject = std::string(received.delivered.message.subject())});
}

bool FrameAdmission::dead_letter_unclaimed(const ReceivedFrame& received,
                                           const records::Checkpoint& checkpoint) {
  const std::string name = quote(member_.config().name);
  std::string reason =
      fmt::format("no member of {} lists {}. Run one that does and redrive, or drop the channel",
                  name, quote(received.channel));
  const char* separator = ":";
  for (const auto group = membership_.group(); const auto& listed : group->channels()) {
    if (!matches(listed.pattern(), received.channel)) continue;
    reason += fmt::format("{} busway subscribers drop-channel {} {}", std::exchange(separator, ";"),
                          name, quote(listed.pattern()));
  }
  for (std::size_t i = 0; i < received.content.events.size(); ++i) {
    const Event& event = received.content.events[i];
    if (is_settled(checkpoint, i) || !is_for_tenant(event)) continue;
    if (!member_.workers().runner().dead_letter({.event = event, .reason = reason})) return false;
  }
  return true;
}

}  // namespace busway::nats
