#include "bindings/nats/consume/group_progress.h"

#include <cmath>

#include "bindings/nats/group_state/parked_keys.h"
#include "jetstream/stream_search.h"

namespace busway::nats {

using namespace std::chrono_literals;

bool GroupProgress::has_settled(const jetstream::Api& api, std::uint64_t through, bool thoroughly) {
  const std::string& stream = session_.client.layout().events_stream;
  const auto consumer = api.find_consumer(stream, membership_.consumer());
  if (!consumer) return false;
  if (consumer->floor >= through) return true;
  if (consumer->undelivered + consumer->unacknowledged > 0 && !thoroughly) return false;
  const auto owed = jetstream::oldest_owed(api, stream, *consumer);
  return !owed || owed->sequence > through;
}

bool GroupProgress::wait_settled(const CallContext& context, bool with_other_buses) {
  const jetstream::Api api(session_.client.connection(), context);
  std::optional<std::uint64_t> target;
  std::uint64_t acknowledged = open_frames_.last_acknowledged();
  for (std::chrono::microseconds wait = 200us; !context.stop.stop_requested();
       wait = std::min<std::chrono::microseconds>(wait * 3 / 2, 20ms)) {
    try {
      if (!target) {
        target = with_other_buses ? api.stream(session_.client.layout().events_stream).last
                                  : session_.publisher.last_sequence();
      }
      if (target == 0) return true;
      // Asking about a backlog holds up the server, so it is not asked while this member gains.
      const std::uint64_t before = std::exchange(acknowledged, open_frames_.last_acknowledged());
      const bool is_gaining = before < acknowledged && acknowledged < target;
      if (!is_gaining && has_settled(api, *target, /*thoroughly=*/wait == 20ms)) return true;
    } catch (const Error&) {
      wait = 20ms;
    }
    if (Clock::now() >= context.deadline) return false;
    sleep_until(std::min(context.deadline, Clock::now() + wait), context.stop);
  }
  return true;
}

Backlog GroupProgress::backlog(std::uint64_t through, std::uint64_t waiting,
                               std::chrono::milliseconds timeout) {
  NamespaceClient& client = session_.client;
  BacklogQuery query{.through = through};
  Backlog held = open_frames_.count_unsettled(&query);
  held.events += waiting;
  if (!client.connection().connected()) return held;
  try {
    puller_.confirm_acknowledgements(timeout);
    const jetstream::Api api = client.api(timeout);
    // Only a leader keeps its own copy of the record up to date.
    const auto stored =
        is_named_ ? ConsumerGroups(client, api).find(membership_.consumer()) : std::nullopt;
    const records::ConsumerGroup group = stored.value_or(*membership_.group());
    query.group = &group;
    const auto consumer = api.find_consumer(client.layout().events_stream, membership_.consumer());
    return consumer ? measure_backlog(client, api, *consumer, query) : held;
  } catch (const Error&) {
    return held;
  }
}

Backlog GroupProgress::estimate_backlog(std::uint64_t waiting) {
  NamespaceClient& client = session_.client;
  const Backlog open = open_frames_.count_unsettled();
  const Backlog held{open.events + waiting, open.oldest};
  const std::uint64_t open_frames = open_frames_.frame_count();
  if (!client.connection().connected()) return held;
  try {
    const auto consumer =
        client.api(1s).find_consumer(client.layout().events_stream, membership_.consumer());
    if (!consumer) return held;
    const std::uint64_t owed = consumer->undelivered + consumer->unacknowledged;
    const auto other_frames = static_cast<double>(owed - std::min(owed, open_frames));
    return {open.events + std::llround(other_frames * open_frames_.events_per_frame()),
            open.oldest};
  } catch (const Error&) {
    return held;
  }
}

std::optional<ParkingSummary> GroupProgress::stored_parking(std::chrono::milliseconds timeout) {
  if (!session_.client.connection().connected()) return {};
  try {
    return ParkedKeys(session_.client, membership_.consumer())
        .summary(session_.client.api(timeout));
  } catch (const Error&) {
    return {};
  }
}

}  // namespace busway::nats
