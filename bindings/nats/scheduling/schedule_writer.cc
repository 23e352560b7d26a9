#include "bindings/nats/scheduling/schedule_writer.h"

#include <condition_variable>

#include "base/fail.h"
#include "base/mutex.h"
#include "bindings/nats/scheduling/stored_format.h"

namespace busway::nats {
namespace {

using namespace std::chrono_literals;

// The server drops what exceeds its ingest queue, which all publishers share.
constexpr std::size_t max_stored_at_once = 512;
constexpr std::size_t max_bytes_stored_at_once = 2 * mebibyte;
// The stream of scheduled events is this many times smaller than the stream of events.
constexpr std::uint64_t schedule_size_divisor = 4;

}  // namespace

/// The window shares this with the caller, who may stop waiting.
struct ScheduleWriter::Batch {
  std::vector<std::string> messages;
  Mutex mutex;
  std::condition_variable_any complete;
  std::vector<jetstream::PublishResult> results GUARDED_BY(mutex);
  std::size_t answers GUARDED_BY(mutex) = 0;
};

ScheduleWriter::ScheduleWriter(NamespaceClient& client)
    : client_(client), window_(client.connection(), [this] { stream_in_doubt_ = true; }) {}

void ScheduleWriter::ensure_stream(const CallContext& context) {
  if (!stream_in_doubt_) return;
  client_.ensure_optional_stream({client_.connection(), context}, "scheduled",
                                 schedule_size_divisor);
  stream_in_doubt_ = false;
}

std::vector<PublishFailure> ScheduleWriter::store_batch(std::span<const Event>& events,
                                                        const DueTime& due,
                                                        const std::stop_token& stop) {
  const CallContext context{deadline_after(client_.options().publish_timeout), stop};
  ensure_stream(context);
  const std::string due_line = format_due_line(due);
  const auto batch = std::make_shared<Batch>();
  std::vector<std::string> subjects;
  std::size_t bytes = 0;
  for (const Event& event : events.first(std::min(events.size(), max_stored_at_once))) {
    subjects.push_back(scheduled_subject(client_.layout(), event.id(), event.tenant()));
    batch->messages.push_back(
        encode_scheduled_event(subjects.back(), due_line, event, client_.codec()));
    bytes += batch->messages.back().size();
    if (bytes >= max_bytes_stored_at_once) break;
  }
  const std::span<const Event> sent = events.first(batch->messages.size());
  events = events.subspan(sent.size());

  MutexLock lock(batch->mutex);
  batch->results.resize(sent.size(),
                        {.code = ErrorCode::outcome_unknown,
                         .reason = "outcome unknown: the call ended before the server answered"});
  lock.unlock();
  for (std::size_t i = 0; i < sent.size(); ++i) {
    window_.send({std::move(subjects[i]), batch->messages[i], {{due_header, due_line}}},
                 context.deadline, [batch, i](const jetstream::PublishResult& result) {
                   const MutexLock answering(batch->mutex);
                   batch->results[i] = result;
                   if (++batch->answers == batch->results.size()) batch->complete.notify_one();
                 });
  }
  await(*batch, context);

  std::vector<PublishFailure> failures;
  lock.lock();
  for (std::size_t i = 0; i < sent.size(); ++i) {
    const jetstream::PublishResult& result = batch->results[i];
    if (result.sequence != 0) continue;
    if (failures.empty() || failures.back().code != result.code) {
      failures.push_back({result.code, explain(result), {}});
    }
    failures.back().events.push_back(sent[i]);
  }
  return failures;
}

// The window fails each message at the deadline, so this wait ends.
void ScheduleWriter::await(Batch& batch, const CallContext& context) {
  while (!closed_ && !context.stop.stop_requested()) {
    MutexLock lock(batch.mutex);
    if (batch.complete.wait_for(lock, context.stop, 250ms, [&]() REQUIRES(batch.mutex) {
          return batch.answers == batch.results.size();
        })) {
      return;
    }
    lock.unlock();
    try {
      ensure_stream({std::min(context.deadline, Clock::now() + 2s), context.stop});
    } catch (const Error&) {  // NOLINT(*-empty-catch): the messages will report their own failure
    }
  }
}

std::string ScheduleWriter::explain(const jetstream::PublishResult& result) const {
  if (result.code != ErrorCode::full) return result.reason;
  return fmt::format(
      "the stream {} is full; cancel scheduled events, or resize it (busway status). {}",
      client_.layout().scheduled_stream, result.reason);
}

void ScheduleWriter::close() {
  closed_ = true;
  window_.abandon();
}

}  // namespace busway::nats
