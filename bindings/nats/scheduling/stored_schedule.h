#pragma once

#include <atomic>
#include <optional>

#include "base/mutex.h"
#include "bindings/nats/namespace/namespace_client.h"
#include "bindings/nats/publish/publisher.h"
#include "bindings/nats/scheduling/releaser.h"
#include "bindings/nats/scheduling/schedule_writer.h"
#include "bus/delivery/admission.h"
#include "bus/delivery/event_schedule.h"

namespace busway::nats {

/// How many events wait in the namespace's stream of scheduled events. Throws Error.
std::uint64_t count_scheduled(NamespaceClient& client);

/// One bus's access to the scheduled events of its namespace.
class StoredSchedule final : public EventSchedule {
 public:
  StoredSchedule(NamespaceClient& client, Publisher& publisher)
      : client_(client), publisher_(publisher), releaser_(client, publisher) {}

  void add(std::span<const Event> events, const DueTime& due, const std::stop_token& stop) override;
  bool cancel(std::string_view id, std::string_view tenant) override;
  std::uint64_t count() override { return count_scheduled(client_); }

  /// Call it several times a second.
  void tick();
  /// Stops releasing. From now on, only this bus's handlers can schedule events.
  void refuse_others();
  void close();

 private:
  ScheduleWriter& writer();
  bool cancel_message(const jetstream::Api& api, const jetstream::StoredMessage& message);

  NamespaceClient& client_;
  Publisher& publisher_;
  std::atomic<Admission> admission_ = Admission::everyone;
  Releaser releaser_;
  Mutex mutex_;
  /// Made on first use, because it costs a subscription and a thread.
  std::optional<ScheduleWriter> writer_ GUARDED_BY(mutex_);
};

}  // namespace busway::nats
