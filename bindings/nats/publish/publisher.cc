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
// The space in a message for its headers and its links to the rest of its frame set. The remainder
// is enough for the largest event, with the metadata that the service adds.
constexpr std::size_t message_overhead_bytes = std::size_t{24} * 1024 - 8;
// A condition variable ends each wait. This interval only bounds how late a stop request is
// noticed.
constexpr auto poll_interval = 10ms;

void wait_for_signal(std::condition_variable& signal, MutexLock& lock, const CallContext& context) {
  signal.wait_until(lock, context.stop.stop_possible()
                              ? std::min(context.deadline, Clock::now() + poll_interval)
                              : context.deadline);
}

std::size_t largest_event(std::size_t max_payload) {
  return max_payload - std::min(message_overhead_bytes, max_payload / 2);
}

void check_event_size(const Event& event, std::size_t max_payload) {
  if (event.protobuf().size() > largest_event(max_payload)) {
    fail(ErrorCode::too_large, "the event is too large for the server's max_payload of {} bytes",
         max_payload);
  }
}

}  // namespace

Publisher::Publisher(NamespaceClient& client, Callbacks callbacks)
    : client_(client),
      options_(client.options()),
      callbacks_(std::move(callbacks)),
      id_(random_token()),
      window_(client.connection(), callbacks_.request_capacity_update) {
  capacity_.update(0, client.api().stream(client.layout().events_stream));
}

void Publisher::send(std::span<const Event> events, bool confirm, const std::stop_token& stop) {
  const std::size_t max_payload = client_.connection().max_payload();
  const std::size_t largest = largest_event(max_payload);
  for (const Event& event : events) check_event_size(event, max_payload);
  std::vector<AwaitedEvents> awaited;
  std::optional<PublishFailure> refusal;
  MutexLock lock(mutex_);
  for (std::size_t i = 0; i < events.size(); ++i) {
    try {
      if (!confirm && failures_.unreported_bytes() > options_.jetstream.buffer_bytes) {
        fail(ErrorCode::full, "earlier events have failed and fill the buffer; call flush");
      }
      if (!has_capacity(events[i].protobuf().size())) {
        wait_for_capacity(lock, events[i].protobuf().size(), stop);
      }
    } catch (const Error& error) {
      refusal = {error.code(), error.what(), {events.begin() + std::ptrdiff_t(i), events.end()}};
      break;
    }
    const FrameSetPointer& frame_set = append(events[i], largest, max_payload - largest);
    if (!confirm) {
      frame_set->mark_async(std::this_thread::get_id());
    } else if (awaited.empty() || awaited.back().frame_set != frame_set ||
               awaited.back().run.last + 1 != frame_set->events()) {
      awaited.push_back({frame_set, {frame_set->events() - 1, frame_set->events()}});
    } else {
      ++awaited.back().run.last;
    }
    if (unsent_ > 1) send_ready();
  }
  send_ready();
  if (awaited.empty() && !refusal) return;
  std::vector<PublishFailure> failures = await(lock, awaited, events, stop);
  if (refusal) failures.push_back(*std::move(refusal));
  if (!failures.empty()) throw PublishError(std::move(failures));
}

void Publisher::send_with_callback(const Event& event, const PublishCallback& done,
                                   const std::stop_token& stop) {
  const std::size_t max_payload = client_.connection().max_payload();
  const std::size_t largest = largest_event(max_payload);
  check_event_size(event, max_payload);
  MutexLock lock(mutex_);
  if (!has_capacity(event.protobuf().size()))
    wait_for_capacity(lock, event.protobuf().size(), stop);
  append(event, largest, max_payload - largest)->add_callback(done);
  send_ready();
}

void Publisher::check_size(const Event& event) const {
  check_event_size(event, client_.connection().max_payload());
}

bool Publisher::fits_buffer(std::size_t bytes) const {
  return buffered_bytes_ == 0 || buffered_bytes_ + bytes <= options_.jetstream.buffer_bytes;
}

bool Publisher::has_capacity(std::size_t bytes) const {
  return admits_caller(admission_, options_) && fits_buffer(bytes) &&
         capacity_.check(bytes, /*with_reserve=*/false) == StreamCapacity::Fit::fits;
}

void Publisher::wait_for_capacity(MutexLock& lock, std::size_t bytes, const std::stop_token& stop) {
  const CallContext context{deadline_after(options_.publish_timeout), stop};
  for (send_ready(); !has_capacity(bytes);) {
    if (!admits_caller(admission_, options_)) fail(ErrorCode::closed, "the bus is closed");
    if (stop.stop_requested()) fail(ErrorCode::cancelled, "the publish was cancelled");
    // Trimming may be waiting for this very handler to finish, so handlers may use the reserve.
    const auto fit = capacity_.check(bytes, /*with_reserve=*/current_subscriber() != nullptr);
    if (fit == StreamCapacity::Fit::never) {
      fail(ErrorCode::too_large, "the event is too large for a stream of {} bytes",
           capacity_.max_bytes());
    }
    if (fit == StreamCapacity::Fit::full) {
      wait_for_trimming(lock, bytes, context);
      continue;
    }
    if (fit == StreamCapacity::Fit::stale) {
      callbacks_.request_capacity_update();
    } else if (fits_buffer(bytes)) {
      return;
    }
    if (context.spent()) {
      fail(ErrorCode::full, "the buffer stayed full for {} ms: {}",
           options_.publish_timeout.count(), client_.connection().explain_silence());
    }
    wait_for_signal(progress_, lock, context);
  }
}

void Publisher::wait_for_trimming(MutexLock& lock, std::size_t bytes, const CallContext& context) {
  const std::string& stream = client_.layout().events_stream;
  const auto start = Clock::now();
  if (start >= context.deadline && slowest_group_.empty()) {
    fail(ErrorCode::full, "the stream {} is full, and could not be trimmed", stream);
  }
  if (start >= context.deadline) {
    fail(ErrorCode::full,
         "the stream {} is full of events that consumer group {} has not handled; let it catch up, "
         "skip its backlog or delete it (busway subscribers), or resize the stream (busway status)",
         stream, quote(slowest_group_));
  }
  const auto members = callbacks_.members_of(slowest_group_);
  std::vector<const Subscriber*> awaited(members.size());
  std::ranges::transform(members, awaited.begin(), [](const auto& member) { return member.get(); });
  const DeclaredWait waiting(std::move(awaited), DeclaredWait::Kind::room);
  blocked_bytes_ = std::max<std::uint64_t>(blocked_bytes_, bytes);
  callbacks_.request_capacity_update();
  if (waiting.deadlocks()) {
    fail(
        ErrorCode::would_deadlock,
        "the stream {} and its reserve are full, and consumer group {} is waiting for this handler",
        stream, quote(slowest_group_));
  }
  progress_.wait_until(lock, std::min(context.deadline, start + poll_interval));
  for (const auto& member : members) member->count_blocked(Clock::now() - start);
}

const Publisher::FrameSetPointer& Publisher::append(const Event& event, std::size_t frame_bytes,
                                                    std::size_t link_bytes) {
  const JetStreamOptions& settings = options_.jetstream;
  // With one event in each frame, a frame set that spans many channels gains nothing.
  const FrameSetLimits limits{
      settings.events_per_frame, std::min(max_frame_bytes, frame_bytes),
      settings.events_per_frame == 1 ? 16 : channel_counter_.channels_per_frame_set(),
      link_bytes * 3 / 4, expected_frame_bytes_};
  const auto add_to_last = [&]() REQUIRES(mutex_) {
    OutgoingFrameSet& frame_set = *frame_sets_.back();
    const std::size_t frames = frame_set.frames().size();
    const std::size_t bytes = frame_set.bytes();
    const std::size_t stored_bytes = frame_set.stored_bytes();
    if (!frame_set.add(event, limits)) return false;
    if (frame_set.frames().size() > frames) channel_counter_.note(event.type());
    buffered_bytes_ += frame_set.bytes() - bytes;
    capacity_.accept(frame_set.stored_bytes() - stored_bytes);
    return true;
  };
  if (unsent_ == 0 || !add_to_last()) {
    frame_sets_.push_back(std::make_shared<OutgoingFrameSet>(
        ++last_frame_set_, deadline_after(options_.publish_timeout)));
    ++unsent_;
    add_to_last();
  }
  return frame_sets_.back();
}

std::vector<PublishFailure> Publisher::await(MutexLock& lock,
                                             std::span<const AwaitedEvents> awaited,
                                             std::span<const Event> events,
                                             const std::stop_token& stop) {
  std::vector<PublishFailure> failures;
  for (const AwaitedEvents& part : awaited) {
    // The frame set has its own deadline, which ends this wait.
    const CallContext context{deadline_after(std::chrono::hours(1)), stop};
    while (!part.frame_set->done() && !stop.stop_requested()) {
      wait_for_signal(part.frame_set->finished, lock, context);
    }
    const auto own = events.first(part.run.last - part.run.first);
    events = events.subspan(own.size());
    if (!part.frame_set->done()) {
      failures.push_back({ErrorCode::outcome_unknown,
                          "outcome unknown: the publish was cancelled before the server answered",
                          {own.begin(), own.end()}});
    } else if (part.frame_set->has_failed()) {
      part.frame_set->collect_failures({&part.run, 1}, failures);
    }
  }
  return failures;
}

bool Publisher::may_send() const {
  return unsent_ > 0 &&
         (bytes_in_flight_ == 0 ||
          (unsent_ > 1 && bytes_in_flight_ < max_bytes_in_flight && !window_.is_resending()));
}

// NOLINTBEGIN(misc-no-recursion): `sending_` ends the recursion
// There is no sending thread: any thread that finds a frame set to send sends it. Only one does so
// at a time, which keeps the order.
void Publisher::send_ready() {
  while (!sending_ && may_send()) {
    const FrameSetPointer frame_set = frame_sets_[frame_sets_.size() - unsent_--];
    bytes_in_flight_ += frame_set->stored_bytes();
    expected_frame_bytes_ =
        std::min(frame_set->bytes() / frame_set->frames().size() * 5 / 4, max_frame_bytes);
    sending_ = true;
    {
      const MutexUnlock unlocked(mutex_);
      transmit(frame_set);
    }
    sending_ = false;
  }
}

void Publisher::transmit(const FrameSetPointer& frame_set) {
  frame_set->finish(id_);
  for (std::size_t i = 0; i < frame_set->frames().size(); ++i) {
    FrameWriter& frame = frame_set->frame(i);
    jetstream::Outgoing message{
        client_.layout().event_subject(frame.channel()), {}, frame.headers()};
    try {
      message.data = frame.encode(client_.codec(), message.subject);
    } catch (const Error& error) {
      finish_frame(*frame_set, i, {.code = error.code(), .reason = error.what()});
      continue;
    }
    window_.send(std::move(message), frame_set->deadline(),
                 [this, frame_set, i](const jetstream::PublishResult& result) {
                   finish_frame(*frame_set, i, result);
                 });
  }
}

void Publisher::finish_frame(OutgoingFrameSet& frame_set, std::size_t frame,
                             const jetstream::PublishResult& result) {
  MutexLock lock(mutex_);
  record_result(frame_set, frame, result);
  if (!frame_set.done()) return;
  bytes_in_flight_ -= frame_set.stored_bytes();
  send_ready();
  lock.unlock();
  frame_set.finished.notify_all();
}
// NOLINTEND(misc-no-recursion)

void Publisher::record_result(OutgoingFrameSet& frame_set, std::size_t frame,
                              const jetstream::PublishResult& result) {
  last_sequence_ = std::max(last_sequence_, result.sequence);
  if (!frame_set.record_result(frame, result)) return;
  frame_set.tell_callbacks();
  buffered_bytes_ -= frame_set.bytes();
  capacity_.settle(frame_set.stored_bytes());
  if (capacity_.wants_update()) callbacks_.request_capacity_update();
  if (frame_set.has_failed()) {
    std::vector<PublishFailure> failures;
    frame_set.collect_failures(frame_set.async_runs(), failures);
    std::set<std::thread::id> owners;
    for (const OutgoingFrameSet::Run& run : frame_set.async_runs()) owners.insert(run.thread);
    failures_.add(std::move(failures), std::move(owners), options_.jetstream.buffer_bytes);
  }
  while (!frame_sets_.empty() && frame_sets_.front()->done()) frame_sets_.pop_front();
  progress_.notify_all();
}

void Publisher::fail_unsent(Deadline due, ErrorCode code, const std::string& reason) {
  while (unsent_ > 0 && frame_sets_[frame_sets_.size() - unsent_]->deadline() <= due) {
    const FrameSetPointer frame_set = frame_sets_[frame_sets_.size() - unsent_--];
    for (std::size_t i = 0; i < frame_set->frames().size(); ++i) {
      record_result(*frame_set, i, {.code = code, .reason = reason});
    }
    frame_set->finished.notify_all();
  }
}

void Publisher::tick() {
  {
    const MutexLock lock(mutex_);
    if (frame_sets_.empty()) return;
    fail_unsent(Clock::now(), ErrorCode::unavailable, client_.connection().explain_silence());
  }
  window_.tick();
}

bool Publisher::wait_sent(const CallContext& context) {
  MutexLock lock(mutex_);
  for (const std::uint64_t last = last_frame_set_;
       !frame_sets_.empty() && frame_sets_.front()->number() <= last;) {
    if (context.spent()) return false;
    wait_for_signal(progress_, lock, context);
  }
  return true;
}

void Publisher::flush(const std::stop_token& stop) {
  if (!wait_sent({deadline_after(std::chrono::milliseconds::max()), stop})) {
    fail(ErrorCode::cancelled, "the flush was cancelled; the events are still on their way");
  }
  const MutexLock lock(mutex_);
  std::vector<PublishFailure> failures = failures_.take();
  if (!failures.empty()) throw PublishError(std::move(failures));
}

void Publisher::send_raw(const jetstream::Outgoing& message) {
  const std::size_t bytes = message.data.size() + 512;
  MutexLock lock(mutex_);
  wait_for_capacity(lock, bytes, {});
  capacity_.accept(bytes);
  capacity_.settle(bytes);
  lock.unlock();
  const std::uint64_t sequence = client_.api(options_.publish_timeout).publish(message);
  lock.lock();
  last_sequence_ = std::max(last_sequence_, sequence);
}

void Publisher::refuse_others() {
  const MutexLock lock(mutex_);
  admission_ = Admission::own_handlers;
  progress_.notify_all();
}

std::uint64_t Publisher::close() {
  MutexLock lock(mutex_);
  admission_ = Admission::nobody;
  progress_.notify_all();
  fail_unsent(no_deadline, ErrorCode::closed, "the bus closed before the event was sent");
  while (!frame_sets_.empty()) {
    lock.unlock();
    window_.abandon();
    std::this_thread::yield();
    lock.lock();
  }
  return failures_.unreported_events();
}

std::uint64_t Publisher::last_sequence() const {
  const MutexLock lock(mutex_);
  return last_sequence_;
}

Publisher::Demand Publisher::take_demand() {
  const MutexLock lock(mutex_);
  return {capacity_.settled(), std::exchange(blocked_bytes_, 0)};
}

void Publisher::update_capacity(const Demand& demand, const jetstream::StreamInfo& stream,
                                std::string slowest_group) {
  const MutexLock lock(mutex_);
  capacity_.update(demand.settled_bytes, stream);
  slowest_group_ = std::move(slowest_group);
  progress_.notify_all();
}

}  // namespace busway::nats
