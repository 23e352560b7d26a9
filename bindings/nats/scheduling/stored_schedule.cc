#include "bindings/nats/scheduling/stored_schedule.h"

#include "base/fail.h"
#include "bindings/nats/scheduling/stored_format.h"

namespace busway::nats {

std::uint64_t count_scheduled(NamespaceClient& client) {
  const auto stream = client.api().find_stream(client.layout().scheduled_stream);
  return stream ? stream->messages : 0;
}

void StoredSchedule::add(std::span<const Event> events, const DueTime& due,
                         const std::stop_token& stop) {
  for (const Event& event : events) publisher_.check_size(event);
  std::vector<PublishFailure> failures;
  try {
    while (!events.empty() && failures.empty()) {
      if (!admits_caller(admission_, client_.options())) {
        fail(ErrorCode::closed, "the bus is closed");
      }
      if (stop.stop_requested()) fail(ErrorCode::cancelled, "the publish was cancelled");
      failures = writer().store_batch(events, due, stop);
      releaser_.announce();
    }
    if (!events.empty()) fail(ErrorCode::cancelled, "not sent, because an earlier event failed");
  } catch (const Error& error) {
    failures.push_back({error.code(), error.what(), {events.begin(), events.end()}});
  }
  if (!failures.empty()) throw PublishError(std::move(failures));
}

bool StoredSchedule::cancel(std::string_view id, std::string_view tenant) {
  const jetstream::Api api = client_.api(client_.options().publish_timeout);
  const std::string& stream = client_.layout().scheduled_stream;
  const std::string subject = scheduled_subject(client_.layout(), id, tenant);
  if (!api.find_stream(stream)) return false;
  auto message = api.next_message(stream, 1, subject);
  bool in_time = message.has_value();
  for (; message; message = api.next_message(stream, message->sequence + 1, subject)) {
    if (!cancel_message(api, *message)) in_time = false;
  }
  return in_time;
}

// A releaser reads an event only after its due time by the server's clock. So if that clock is
// still before the due time after the deletion, no releaser has the event or ever will.
bool StoredSchedule::cancel_message(const jetstream::Api& api,
                                    const jetstream::StoredMessage& message) {
  const std::string& stream = client_.layout().scheduled_stream;
  const ScheduledEvent scheduled = decode_scheduled_event(message, client_.codec());
  const auto is_due = [&] { return api.stream(stream).server_time.to_chrono() >= scheduled.due; };
  if (is_due() || !api.delete_message(stream, message.sequence)) return false;
  try {
    if (!is_due()) return true;
    // A releaser may or may not have read it. Publishing it here makes "too late" true either way.
    publisher_.send({&scheduled.event, 1}, /*confirm=*/true, {});
    return false;
  } catch (const Error& error) {
    fail(ErrorCode::outcome_unknown,
         "outcome unknown: the event is no longer scheduled, but may have been published: {}",
         error.what());
  }
}

ScheduleWriter& StoredSchedule::writer() {
  const MutexLock lock(mutex_);
  if (admission_ == Admission::nobody) fail(ErrorCode::closed, "the bus is closed");
  if (!writer_) writer_.emplace(client_);
  return *writer_;
}

void StoredSchedule::tick() {
  releaser_.tick();
  const MutexLock lock(mutex_);
  if (writer_) writer_->tick();
}

void StoredSchedule::refuse_others() {
  admission_ = Admission::own_handlers;
  releaser_.stop();
}

void StoredSchedule::close() {
  admission_ = Admission::nobody;
  const MutexLock lock(mutex_);
  if (writer_) writer_->close();
}

}  // namespace busway::nats
