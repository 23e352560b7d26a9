#include "bindings/nats/publish/publisher.h"

#include "base/fail.h"
#include "base/text.h"
#include "base/uuid.h"
#include "bus/delivery/wait_graph.h"

namespace busway::nats {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t max_frame_bytes = std::size_t{256} * 1024;
constexpr std::size_t max_bytes_in_flight = 2 * mebibyte;
// Room in a message for its headers and its links to the rest of its group. It leaves
// enough for the largest event with the mark that the service adds.
constexpr std::size_t message_overhead_bytes = std::size_t{24} * 1024 - 8;
// Waits end by a signal. This is how soon they notice a stop token.
constexpr auto poll_interval = 10ms;

void wait_a_while(std::condition_variable& signal, std::unique_lock<std::mutex>& lock,
                  const CallContext& context) {
  signal.wait_until(lock, context.stop.stop_possible()
                              ? std::min(context.deadline, Clock::now() + poll_interval)
                              : context.deadline);
}

}  // namespace

Publisher::Publisher(NamespaceClient& client, Hooks hooks)
    : client_(client),
      options_(client.options()),
      hooks_(std::move(hooks)),
      id_(random_token()),
      window_(client.connection(), hooks_.want_room_update) {
  room_.update(0, client.api().stream(client.layout().events_stream));
}

void Publisher::send(std::span<const Event> events, bool confirm, const std::stop_token& stop) {
  const std::size_t max_payload = client_.connection().max_payload();
  const std::size_t largest = max_payload - std::min(message_overhead_bytes, max_payload / 2);
  for (const Event& event : events) {
    if (event.protobuf().size() > largest) {
      fail(ErrorCode::too_large, "the event is too large for the server's max_payload of {} bytes",
           max_payload);
    }
  }
  std::vector<Ticket> tickets;
  std::optional<PublishFailure> refusal;
  Lock lock(mutex_);
  for (std::size_t i = 0; i < events.size(); ++i) {
    try {
      if (!confirm && failures_.untold_bytes() > options_.jetstream.buffer_bytes) {
        fail(ErrorCode::full, "earlier events have failed and fill the buffer; call flush");
      }
      if (!has_room(events[i].protobuf().size())) {
        wait_for_room(lock, events[i].protobuf().size(), stop);
      }
    } catch (const Error& error) {
      refusal = {error.code(), error.what(), {events.begin() + std::ptrdiff_t(i), events.end()}};
      break;
    }
    const FrameSetPointer& group = append(events[i], largest, max_payload - largest);
    if (!confirm) {
      group->note_async(std::this_thread::get_id());
    } else if (tickets.empty() || tickets.back().group != group ||
               tickets.back().run.last + 1 != group->events()) {
      tickets.push_back({group, {group->events() - 1, group->events()}});
    } else {
      ++tickets.back().run.last;
    }
    if (unsent_ > 1) pump(lock);
  }
  pump(lock);
  if (tickets.empty() && !refusal) return;
  std::vector<PublishFailure> failures = await(lock, tickets, events, stop);
  if (refusal) failures.push_back(*std::move(refusal));
  if (!failures.empty()) throw PublishError(std::move(failures));
}

bool Publisher::fits_buffer(std::size_t bytes) const {
  return buffered_bytes_ == 0 || buffered_bytes_ + bytes <= options_.jetstream.buffer_bytes;
}

bool Publisher::has_room(std::size_t bytes) const {
  return admits_caller(admission_, options_) && fits_buffer(bytes) &&
         room_.judge(bytes, /*with_reserve=*/false) == StreamCapacity::Verdict::fits;
}

void Publisher::wait_for_room(Lock& lock, std::size_t bytes, const std::stop_token& stop) {
  const CallContext context{deadline_after(options_.publish_timeout), stop};
  for (pump(lock); !has_room(bytes);) {
    if (!admits_caller(admission_, options_)) fail(ErrorCode::closed, "the bus is closed");
    if (stop.stop_requested()) fail(ErrorCode::cancelled, "the publish was cancelled");
    // A handler may be what trimming waits for, so it has the reserve to go on with.
    const auto verdict = room_.judge(bytes, /*with_reserve=*/current_subscriber() != nullptr);
    if (verdict == StreamCapacity::Verdict::never) {
      fail(ErrorCode::too_large, "the event is too large for a stream of {} bytes",
           room_.max_bytes());
    }
    if (verdict == StreamCapacity::Verdict::full) {
      wait_for_trimming(lock, bytes, context);
      continue;
    }
    if (verdict == StreamCapacity::Verdict::stale) {
      hooks_.want_room_update();
    } else if (fits_buffer(bytes)) {
      return;
    }
    if (context.spent()) {
      fail(ErrorCode::full, "the buffer stayed full for {} ms: {}",
           options_.publish_timeout.count(), client_.connection().explain_silence());
    }
    wait_a_while(progress_, lock, context);
  }
}

void Publisher::wait_for_trimming(Lock& lock, std::size_t bytes, const CallContext& context) {
  const std::string& stream = client_.layout().events_stream;
  const auto start = Clock::now();
  if (start >= context.deadline && behind_.empty()) {
    fail(ErrorCode::full, "the stream {} is full, and could not be trimmed", stream);
  }
  if (start >= context.deadline) {
    fail(ErrorCode::full,
         "the stream {} is full behind events that subscriber {} has not handled; let it catch up, "
         "skip its backlog or delete it (busway subscribers), or resize the stream (busway status)",
         stream, quote(behind_));
  }
  const auto members = hooks_.members_of(behind_);
  std::vector<const Subscriber*> awaited(members.size());
  std::ranges::transform(members, awaited.begin(), [](const auto& member) { return member.get(); });
  const DeclaredWait waiting(std::move(awaited), DeclaredWait::Kind::room);
  blocked_bytes_ = std::max<std::uint64_t>(blocked_bytes_, bytes);
  hooks_.want_room_update();
  if (waiting.deadlocks()) {
    fail(ErrorCode::would_deadlock,
         "the stream {} and its reserve are full, and subscriber {} is waiting for this handler",
         stream, quote(behind_));
  }
  progress_.wait_until(lock, std::min(context.deadline, start + poll_interval));
  for (const auto& member : members) member->count_blocked(Clock::now() - start);
}

const Publisher::FrameSetPointer& Publisher::append(const Event& event, std::size_t frame_bytes,
                                                    std::size_t link_bytes) {
  const JetStreamOptions& settings = options_.jetstream;
  // A frame of single events gains nothing from a wide group.
  const FrameSetLimits limits{
      settings.events_per_frame, std::min(max_frame_bytes, frame_bytes),
      settings.events_per_frame == 1 ? 16 : channel_counter_.channels_per_group(),
      link_bytes * 3 / 4};
  const auto add_to_last = [&] {
    OutgoingFrameSet& group = *groups_.back();
    const std::size_t frames = group.frames().size();
    const std::size_t bytes = group.bytes();
    const std::size_t stored_bytes = group.stored_bytes();
    if (!group.add(event, limits)) return false;
    if (group.frames().size() > frames) channel_counter_.note(event.type());
    buffered_bytes_ += group.bytes() - bytes;
    room_.accept(group.stored_bytes() - stored_bytes);
    return true;
  };
  if (unsent_ == 0 || !add_to_last()) {
    groups_.push_back(std::make_shared<OutgoingFrameSet>(++last_group_,
                                                         deadline_after(options_.publish_timeout)));
    ++unsent_;
    add_to_last();
  }
  return groups_.back();
}

std::vector<PublishFailure> Publisher::await(Lock& lock, std::span<const Ticket> tickets,
                                             std::span<const Event> events,
                                             const std::stop_token& stop) {
  std::vector<PublishFailure> failures;
  for (const Ticket& ticket : tickets) {
    // The group's own deadline ends this.
    const CallContext context{deadline_after(std::chrono::hours(1)), stop};
    while (!ticket.group->done() && !stop.stop_requested()) {
      wait_a_while(ticket.group->finished, lock, context);
    }
    const auto own = events.first(ticket.run.last - ticket.run.first);
    events = events.subspan(own.size());
    if (!ticket.group->done()) {
      failures.push_back({ErrorCode::outcome_unknown,
                          "outcome unknown: the publish was cancelled before the server answered",
                          {own.begin(), own.end()}});
    } else if (ticket.group->has_failed()) {
      ticket.group->collect_failures({&ticket.run, 1}, failures);
    }
  }
  return failures;
}

bool Publisher::may_send() const {
  return unsent_ > 0 &&
         (bytes_in_flight_ == 0 ||
          (unsent_ > 1 && bytes_in_flight_ < max_bytes_in_flight && !window_.troubled()));
}

// Whichever thread finds something to send sends it, one thread at a time, which keeps the order.
void Publisher::pump(Lock& lock) {
  while (!sending_ && may_send()) {
    const FrameSetPointer group = groups_[groups_.size() - unsent_--];
    bytes_in_flight_ += group->stored_bytes();
    sending_ = true;
    lock.unlock();
    transmit(group);
    lock.lock();
    sending_ = false;
  }
}

void Publisher::transmit(const FrameSetPointer& group) {
  group->finish(id_);
  for (std::size_t i = 0; i < group->frames().size(); ++i) {
    const FrameWriter& frame = group->frames()[i];
    window_.send({client_.layout().event_subject(frame.channel()), frame.bytes(), frame.headers()},
                 group->deadline(), [this, group, i](const jetstream::PublishResult& result) {
                   Lock lock(mutex_);
                   conclude(*group, i, result);
                   if (!group->done()) return;
                   bytes_in_flight_ -= group->stored_bytes();
                   pump(lock);
                   lock.unlock();
                   group->finished.notify_all();
                 });
  }
}

void Publisher::conclude(OutgoingFrameSet& group, std::size_t frame,
                         const jetstream::PublishResult& result) {
  last_sequence_ = std::max(last_sequence_, result.sequence);
  if (!group.conclude(frame, result)) return;
  buffered_bytes_ -= group.bytes();
  room_.settle(group.stored_bytes());
  if (room_.wants_update()) hooks_.want_room_update();
  if (group.has_failed()) failures_.add(group, options_.jetstream.buffer_bytes);
  while (!groups_.empty() && groups_.front()->done()) groups_.pop_front();
  progress_.notify_all();
}

void Publisher::fail_unsent(Deadline due, ErrorCode code, const std::string& reason) {
  while (unsent_ > 0 && groups_[groups_.size() - unsent_]->deadline() <= due) {
    const FrameSetPointer group = groups_[groups_.size() - unsent_--];
    for (std::size_t i = 0; i < group->frames().size(); ++i) {
      conclude(*group, i, {.code = code, .reason = reason});
    }
    group->finished.notify_all();
  }
}

void Publisher::tick() {
  {
    const Lock lock(mutex_);
    if (groups_.empty()) return;
    fail_unsent(Clock::now(), ErrorCode::unavailable, client_.connection().explain_silence());
  }
  window_.tick();
}

bool Publisher::wait_sent(const CallContext& context) {
  Lock lock(mutex_);
  for (const std::uint64_t last = last_group_;
       !groups_.empty() && groups_.front()->number() <= last;) {
    if (context.spent()) return false;
    wait_a_while(progress_, lock, context);
  }
  return true;
}

void Publisher::flush(const std::stop_token& stop) {
  if (!wait_sent({deadline_after(std::chrono::milliseconds::max()), stop})) {
    fail(ErrorCode::cancelled, "the flush was cancelled; the events are still on their way");
  }
  const Lock lock(mutex_);
  std::vector<PublishFailure> failures = failures_.take();
  if (!failures.empty()) throw PublishError(std::move(failures));
}

void Publisher::send_raw(const jetstream::Outgoing& message) {
  const std::size_t bytes = message.data.size() + 512;
  Lock lock(mutex_);
  wait_for_room(lock, bytes, {});
  room_.accept(bytes);
  room_.settle(bytes);
  lock.unlock();
  const std::uint64_t sequence = client_.api(options_.publish_timeout).publish(message);
  lock.lock();
  last_sequence_ = std::max(last_sequence_, sequence);
}

void Publisher::refuse_others() {
  const Lock lock(mutex_);
  admission_ = Admission::own_handlers;
  progress_.notify_all();
}

std::uint64_t Publisher::close() {
  Lock lock(mutex_);
  admission_ = Admission::nobody;
  progress_.notify_all();
  fail_unsent(Deadline::max(), ErrorCode::closed, "the bus closed before the event was sent");
  while (!groups_.empty()) {
    lock.unlock();
    window_.abandon();
    std::this_thread::yield();
    lock.lock();
  }
  return failures_.untold_events();
}

std::uint64_t Publisher::last_sequence() const {
  const Lock lock(mutex_);
  return last_sequence_;
}

Publisher::Demand Publisher::take_demand() {
  const Lock lock(mutex_);
  return {room_.settled(), std::exchange(blocked_bytes_, 0)};
}

void Publisher::update_room(const Demand& demand, const jetstream::StreamInfo& stream,
                            std::string behind) {
  const Lock lock(mutex_);
  room_.update(demand.settled_bytes, stream);
  behind_ = std::move(behind);
  progress_.notify_all();
}

}  // namespace busway::nats
