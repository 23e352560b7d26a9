#include "jetstream/publish_window.h"

#include <fmt/format.h>

#include <vector>

#include "base/text.h"
#include "base/uuid.h"

namespace busway::jetstream {
namespace {

using namespace std::chrono_literals;

constexpr auto pause_after_refusal = 50ms;
// Clustered 2.10 can remember the ID of a message that it never stored, and then calls every retry
// a duplicate. After this long, a second copy is the smaller risk.
constexpr auto longest_unconfirmed = 5s;

std::chrono::milliseconds timeout_for_try(int tries) { return 1s * std::min(tries + 1, 4); }

}  // namespace

PublishWindow::PublishWindow(Connection& connection, std::function<void()> on_trouble)
    : connection_(connection),
      on_trouble_(std::move(on_trouble)),
      id_prefix_(random_token()),
      inbox_(new_inbox_subject() + '.'),
      answers_(connection.listen(inbox_ + '*', [this](Message answer) { on_answer(answer); })) {}

void PublishWindow::send(Outgoing message, Deadline deadline, Done done) {
  const auto entry = std::make_shared<Entry>(Entry{std::move(message), std::move(done), deadline});
  std::unique_lock lock(mutex_);
  const std::uint64_t number = ++last_number_;
  entries_.emplace(number, entry);
  const Outgoing prepared = prepare(number, *entry);
  lock.unlock();
  transmit(number, prepared);
}

Outgoing PublishWindow::prepare(std::uint64_t number, Entry& entry) {
  entry.generation = connection_.generation();
  entry.resend_at = Clock::now() + timeout_for_try(++entry.tries);
  entry.refused = false;
  ++entry.undecided;
  Outgoing message = entry.message;
  message.reply = fmt::format("{}{}", inbox_, number);
  message.headers.emplace_back("Nats-Msg-Id",
                               fmt::format("{}.{}.{}", id_prefix_, number, entry.id_changes));
  return message;
}

void PublishWindow::transmit(std::uint64_t number, const Outgoing& message) {
  if (connection_.publish(message)) return;
  const std::scoped_lock lock(mutex_);
  if (const auto found = entries_.find(number); found != entries_.end()) {
    --found->second->undecided;
    found->second->resend_at = Clock::now();
    troubled_ = true;
  }
}

void PublishWindow::on_answer(const Message& answer) {
  const std::string_view token = answer.subject().substr(inbox_.size());
  std::unique_lock lock(mutex_);
  const auto found = entries_.find(parse_number<std::uint64_t>(token).value_or(0));
  if (found == entries_.end()) return;
  const std::shared_ptr<Entry> entry = found->second;
  const std::optional<PublishResult> result = judge(*entry, answer);
  if (!result) {
    entry->resend_at = Clock::now() + pause_after_refusal;
    entry->refused = true;
    troubled_ = true;
    lock.unlock();
    on_trouble_();
    return;
  }
  entries_.erase(found);
  troubled_ = troubled_ && !entries_.empty();
  lock.unlock();
  entry->done(*result);
}

// Empty when the message should be sent again.
std::optional<PublishResult> PublishWindow::judge(Entry& entry, const Message& answer) {
  if (answer.data().empty()) {
    --entry.undecided;
    entry.last = {.reason = "no stream takes the subject"};
    return {};
  }
  try {
    if (const std::uint64_t sequence = read_publish_ack(answer.data()); sequence != 0) {
      return PublishResult{.sequence = sequence};
    }
    if (Clock::now() - entry.unconfirmed_since.value_or(Clock::now()) > longest_unconfirmed) {
      ++entry.id_changes;
      entry.unconfirmed_since.reset();
    } else if (!entry.unconfirmed_since) {
      entry.unconfirmed_since = Clock::now();
    }
    return {};
  } catch (const ApiError& error) {
    --entry.undecided;
    const bool full =
        error.api_code() == store_failed || error.api_code() == insufficient_resources;
    entry.last = {.code = full ? ErrorCode::full : error.code(), .reason = error.what()};
    // The server keeps the ID of a message that it had no room for.
    if (full && entry.undecided == 0) ++entry.id_changes;
    if (full || error.is_temporary()) return {};
    return entry.last;
  }
}

void PublishWindow::tick() {
  std::vector<std::shared_ptr<Entry>> expired;
  // The entries come along because they keep the data alive.
  std::vector<std::tuple<std::uint64_t, Outgoing, std::shared_ptr<Entry>>> again;
  bool unanswered = false;
  {
    const std::scoped_lock lock(mutex_);
    const auto now = Clock::now();
    std::erase_if(entries_, [&](const auto& item) {
      if (now >= item.second->deadline) expired.push_back(item.second);
      return now >= item.second->deadline;
    });
    troubled_ = troubled_ && !entries_.empty();
    if (!entries_.empty() && connection_.connected()) {
      for (const auto& [number, entry] : entries_) {
        // A try that is only queued on a slow link must not be sent again behind itself.
        const bool is_in_flight = !entry->refused && entry->undecided > 0;
        const bool is_due =
            is_in_flight ? connection_.is_overdue(entry->resend_at) : now >= entry->resend_at;
        if (!is_due && entry->generation == connection_.generation()) continue;
        unanswered = unanswered || !entry->refused;
        again.emplace_back(number, prepare(number, *entry), entry);
        troubled_ = true;
      }
    }
  }
  for (const auto& [number, message, entry] : again) transmit(number, message);
  // A plain subscriber on the subject hides a missing stream behind silence.
  if (unanswered) on_trouble_();
  for (const auto& entry : expired) give_up(*entry);
}

void PublishWindow::abandon() {
  std::unique_lock lock(mutex_);
  const auto abandoned = std::exchange(entries_, {});
  lock.unlock();
  for (const auto& [number, entry] : abandoned) give_up(*entry);
}

void PublishWindow::give_up(const Entry& entry) const {
  PublishResult result = entry.last;
  if (result.reason.empty() || !connection_.connected()) {
    result.reason = connection_.explain_silence();
  }
  if (entry.undecided > 0) {
    result.code = ErrorCode::outcome_unknown;
    result.reason = "outcome unknown: " + result.reason;
  }
  entry.done(result);
}

bool PublishWindow::troubled() const {
  const std::scoped_lock lock(mutex_);
  return troubled_;
}

}  // namespace busway::jetstream
