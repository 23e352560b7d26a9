#include "bindings/nats/consume/assignment_codec.h"

#include "bindings/nats/namespace/record_codec.h"
#include "bus/event/event_access.h"

namespace busway::nats {
namespace {

struct ReceivedAssignment : Assignment {
  std::string bytes;
};

void write_attempts(std::size_t index, const FailureHistory& history, members::Attempts& message) {
  message.set_index(static_cast<std::uint32_t>(index));
  message.set_count(history.attempts);
  message.set_first_failure_unix_nanos(unix_nanos(history.first_failure));
  message.set_error(history.error);
  message.set_give_up(history.give_up);
}

FailureHistory read_attempts(const members::Attempts& message) {
  const std::int64_t first_failure = message.first_failure_unix_nanos();
  return {message.count(), first_failure == 0 ? Time() : from_unix_nanos(first_failure),
          message.error(), message.give_up()};
}

}  // namespace

// An assignment for another process always has a batch of its own, so its indexes start at 0.
void write_assignment(const Assignment& assignment, members::Assignment& message) {
  message.set_fencing_token(assignment.fencing_token);
  std::size_t bytes = 0;
  for (const Event& event : assignment.own_batch.events) bytes += event.protobuf().size();
  std::string& events = *message.mutable_events();
  events.reserve(bytes);
  for (const Event& event : assignment.own_batch.events) {
    events += event.protobuf();
    message.add_sizes(static_cast<std::uint32_t>(event.protobuf().size()));
  }
  message.mutable_keys()->Add(assignment.keys.begin(), assignment.keys.end());
  for (const auto& [index, history] : assignment.histories)
    write_attempts(index, history, *message.add_attempts());
}

std::shared_ptr<Assignment> read_assignment(members::Assignment& message) try {
  if (message.sizes().empty() || message.sizes_size() != message.keys_size()) return nullptr;
  const auto assignment = std::make_shared<ReceivedAssignment>();
  assignment->bytes = std::move(*message.mutable_events());
  std::string_view unread = assignment->bytes;
  assignment->own_batch.events.reserve(message.sizes_size());
  for (const std::uint32_t size : message.sizes()) {
    if (size > unread.size()) return nullptr;
    assignment->own_batch.events.push_back(EventAccess::view(unread.substr(0, size)));
    unread.remove_prefix(size);
  }
  assignment->own_batch.begin();
  assignment->last = message.sizes_size();
  assignment->keys.assign(message.keys().begin(), message.keys().end());
  assignment->fencing_token = message.fencing_token();
  for (const auto& attempts : message.attempts())
    assignment->histories[attempts.index()] = read_attempts(attempts);
  return assignment;
} catch (const Error&) {
  return nullptr;
}

void write_result(const Assignment& assignment, members::Result& message) {
  for (std::size_t i = 0; i < assignment.last; ++i)
    message.add_settled(assignment.own_batch.is_settled(i));
  for (const auto& [index, retry] : assignment.retries) {
    members::Attempts& attempts = *message.add_retries();
    write_attempts(index, retry.history, attempts);
    attempts.set_wait_millis(retry.wait.count());
  }
  message.set_nanos_per_event(assignment.time_per_event.count());
}

void read_result(const members::Result& message, Assignment& assignment) {
  if (std::cmp_not_equal(message.settled_size(), assignment.last)) return;
  for (int i = 0; i < message.settled_size(); ++i) {
    if (message.settled(i)) assignment.own_batch.settle(i);
  }
  for (const auto& retry : message.retries()) {
    if (retry.index() >= assignment.last) continue;
    assignment.retries[retry.index()] = {read_attempts(retry),
                                         std::chrono::milliseconds(retry.wait_millis())};
  }
  assignment.time_per_event = std::chrono::nanoseconds(message.nanos_per_event());
}

}  // namespace busway::nats
