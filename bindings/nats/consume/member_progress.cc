// How far a member's name has got, for callers on other threads.

#include "bindings/nats/consume/member.h"
#include "jetstream/stream_search.h"

namespace busway::nats {

using namespace std::chrono_literals;

bool Member::has_settled(const jetstream::Api& api, std::uint64_t through, bool thoroughly) {
  const std::string& stream = client_.layout().events_stream;
  const auto consumer = api.find_consumer(stream, membership_.consumer());
  if (!consumer) return false;
  if (consumer->floor >= through) return true;
  if (consumer->undelivered + consumer->unacknowledged > 0 && !thoroughly) return false;
  const auto owed = jetstream::oldest_owed(api, stream, *consumer);
  return !owed || owed->sequence > through;
}

bool Member::wait_caught_up(Deadline deadline, bool with_other_buses) {
  const std::string& stream = client_.layout().events_stream;
  const jetstream::Api patient(client_.connection(), {deadline, dispatcher().stop_token()});
  std::optional<std::uint64_t> target;
  std::uint64_t acknowledged = last_acknowledged_;
  for (std::chrono::microseconds wait = 200us; !dispatcher().halted();
       wait = std::min<std::chrono::microseconds>(wait * 3 / 2, 20ms)) {
    try {
      if (!target) {
        target =
            with_other_buses ? patient.stream(stream).last : session_->publisher.last_sequence();
      }
      if (target == 0) return true;
      // Asking about a backlog holds up the server, so it is not asked while this member gains.
      const std::uint64_t before = std::exchange(acknowledged, last_acknowledged_);
      const bool is_gaining = before < acknowledged && acknowledged < target;
      if (!is_gaining && has_settled(patient, *target, /*thoroughly=*/wait == 20ms)) return true;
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
  const records::ConsumerGroup name = membership_.name();
  BacklogQuery query{.name = &name, .through = through};
  Backlog in_hand{waiting_events_};
  {
    const std::scoped_lock lock(mutex_);
    for (const FrameBatch& work : running_) {
      for (std::size_t i = 0; i < work.size(); ++i) {
        const jetstream::MessageId& stamp = work.frames[work.origin(i).frame].received.stamp();
        const bool settled = work.batch.is_settled(i);
        query.settled[stamp.sequence] += settled ? 1 : 0;
        in_hand.events += settled ? 0 : 1;
        if (!settled && !in_hand.oldest.is_set()) in_hand.oldest = stamp.time;
      }
    }
  }
  if (!client_.connection().connected()) return in_hand;
  try {
    puller_.confirm_acknowledgements(timeout);
    const jetstream::Api brief = client_.api(timeout);
    const auto consumer =
        brief.find_consumer(client_.layout().events_stream, membership_.consumer());
    return consumer ? measure_backlog(client_, brief, *consumer, query) : in_hand;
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
