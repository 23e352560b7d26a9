#include "jetstream/publish_window.h"

#include <fmt/format.h>

#include <vector>

#include "base/text.h"
#include "base/uuid.h"

namespace busway::jetstream {
namespace {

using namespace std::chrono_literals;

constexpr auto pause_after_refusal = 50ms;
// A 2.10 cluster can remember the ID of a message that it never stored, and then calls every retry
// a duplicate. After this long the ID is changed, because storing a second copy is the smaller
// risk.
constexpr auto max_unconfirmed_time = 5s;

std::chrono::milliseconds timeout_for_try(int tries) { return 1s * std::min(tries + 1, 4); }

}  // namespace

PublishWindow::PublishWindow(Connection& connection, std::function<void()> on_stream_problem,
                             ClockFunction clock)
    : connection_(connection),
      on_stream_problem_(std::move(on_stream_problem)),
      clock_(std::move(clock)),
      id_prefix_(random_token()),
      inbox_(new_inbox_subject() + '.'),
      answers_(connection.listen(inbox_ + '*', [this](Message answer) { on_answer(answer); })) {}

void PublishWindow::send(Outgoing message, Deadline deadline, Done done) {
  const auto pending = std::make_shared<PendingMessage>(
      PendingMessage{std::move(message), std::move(done), deadline});
  MutexLock lock(mutex_);
  const std::uint64_t number = ++last_number_;
  pending_.emplace(number, pending);
  const Outgoing prepared = prepare(number, *pending);
  lock.unlock();
  transmit(number, prepared);
}

Outgoing PublishWindow::prepare(std::uint64_t number, PendingMessage& pending) {
  pending.generation = connection_.generation();
  pending.resend_at = clock_() + timeout_for_try(++pending.tries);
  pending.refused = false;
  ++pending.unanswered_tries;
  Outgoing message = pending.message;
  message.reply = fmt::format("{}{}", inbox_, number);
  message.headers.emplace_back("Nats-Msg-Id",
                               fmt::format("{}.{}.{}", id_prefix_, number, pending.id_changes));
  return message;
}

void PublishWindow::transmit(std::uint64_t number, const Outgoing& message) {
  if (connection_.publish(message)) return;
  const MutexLock lock(mutex_);
  if (const auto found = pending_.find(number); found != pending_.end()) {
    --found->second->unanswered_tries;
    found->second->resend_at = clock_();
    is_resending_ = true;
  }
}

void PublishWindow::on_answer(const Message& answer) {
  const std::string_view token = answer.subject().substr(inbox_.size());
  MutexLock lock(mutex_);
  const auto found = pending_.find(parse_number<std::uint64_t>(token).value_or(0));
  if (found == pending_.end()) return;
  const std::shared_ptr<PendingMessage> pending = found->second;
  const std::optional<PublishResult> result = process_answer(*pending, answer, clock_());
  if (!result) {
    pending->resend_at = clock_() + pause_after_refusal;
    pending->refused = true;
    is_resending_ = true;
    lock.unlock();
    on_stream_problem_();
    return;
  }
  pending_.erase(found);
  is_resending_ = is_resending_ && !pending_.empty();
  lock.unlock();
  pending->done(*result);
}

std::optional<PublishResult> PublishWindow::process_answer(PendingMessage& pending,
                                                           const Message& answer,
                                                           Clock::time_point now) {
  if (answer.data().empty()) {
    --pending.unanswered_tries;
    pending.last_failure = {.reason = "no stream takes the subject"};
    return {};
  }
  try {
    if (const std::uint64_t sequence = read_publish_ack(answer.data()); sequence != 0) {
      return PublishResult{.sequence = sequence};
    }
    if (now - pending.unconfirmed_since.value_or(now) > max_unconfirmed_time) {
      ++pending.id_changes;
      pending.unconfirmed_since.reset();
    } else if (!pending.unconfirmed_since) {
      pending.unconfirmed_since = now;
    }
    return {};
  } catch (const ApiError& error) {
    --pending.unanswered_tries;
    const bool full =
        error.api_code() == store_failed || error.api_code() == insufficient_resources;
    pending.last_failure = {.code = full ? ErrorCode::full : error.code(), .reason = error.what()};
    // The server remembers the ID of a message that it had no space for, so the next try needs a
    // new one.
    if (full && pending.unanswered_tries == 0) ++pending.id_changes;
    if (full || error.is_temporary()) return {};
    return pending.last_failure;
  }
}

void PublishWindow::tick() {
  std::vector<std::shared_ptr<PendingMessage>> expired;
  // Each resend holds its PendingMessage, which keeps the data alive.
  std::vector<std::tuple<std::uint64_t, Outgoing, std::shared_ptr<PendingMessage>>> resends;
  bool unanswered = false;
  {
    const MutexLock lock(mutex_);
    const auto now = clock_();
    std::erase_if(pending_, [&](const auto& item) {
      if (now >= item.second->deadline) expired.push_back(item.second);
      return now >= item.second->deadline;
    });
    is_resending_ = is_resending_ && !pending_.empty();
    if (!pending_.empty() && connection_.connected()) {
      for (const auto& [number, pending] : pending_) {
        // A try that is only queued on a slow link must not be repeated.
        const bool is_in_flight = !pending->refused && pending->unanswered_tries > 0;
        const bool is_due = now >= pending->resend_at &&
                            (!is_in_flight || connection_.is_overdue(pending->resend_at));
        if (!is_due && pending->generation == connection_.generation()) continue;
        unanswered = unanswered || !pending->refused;
        resends.emplace_back(number, prepare(number, *pending), pending);
        is_resending_ = true;
      }
    }
  }
  for (const auto& [number, message, pending] : resends) transmit(number, message);
  // If the stream is missing but a core NATS subscriber listens on the subject, there is no answer
  // at all instead of "no responders".
  if (unanswered) on_stream_problem_();
  for (const auto& pending : expired) give_up(*pending);
}

void PublishWindow::abandon() {
  MutexLock lock(mutex_);
  const auto abandoned = std::exchange(pending_, {});
  lock.unlock();
  for (const auto& [number, pending] : abandoned) give_up(*pending);
}

void PublishWindow::give_up(const PendingMessage& pending) const {
  PublishResult result = pending.last_failure;
  if (result.reason.empty() || !connection_.connected()) {
    result.reason = connection_.explain_silence();
  }
  if (pending.unanswered_tries > 0) {
    result.code = ErrorCode::outcome_unknown;
    result.reason = "outcome unknown: " + result.reason;
  }
  pending.done(result);
}

bool PublishWindow::is_resending() const {
  const MutexLock lock(mutex_);
  return is_resending_;
}

}  // namespace busway::jetstream
