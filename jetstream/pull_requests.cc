#include "jetstream/pull_requests.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "jetstream/api.h"

namespace busway::jetstream {
namespace {

using namespace std::chrono_literals;

constexpr auto brief_expiry = 100ms;
constexpr auto idle_expiry = 3s;
constexpr auto grace_after_expiry = 1s;
constexpr std::size_t bytes_per_pull = std::size_t{2} * 1024 * 1024;

}  // namespace

PullRequests::PullRequests(Connection& connection, const std::string& stream,
                           const std::string& consumer)
    : connection_(connection),
      subject_(connection.api_subject(fmt::format("CONSUMER.MSG.NEXT.{}.{}", stream, consumer))),
      inbox_(connection) {
  inbox_.open();
}

void PullRequests::check_health() {
  const bool has_reconnected = inbox_.renew();
  // A killed server sends no status, and neither may a missing consumer.
  if (open_ && (has_reconnected || connection_.is_overdue(open_->give_up_at))) on_failure();
}

bool PullRequests::is_flowing() const { return Clock::now() - last_arrival_ < 1s; }

void PullRequests::send_brief(std::size_t messages) { send(messages, brief_expiry); }

void PullRequests::send_idle() { send(1, idle_expiry); }

void PullRequests::send(std::size_t messages, std::chrono::milliseconds expiry) {
  messages = std::min(messages, max_batch_);
  // A message larger than max_bytes would never be delivered.
  const std::size_t max_bytes = std::max(bytes_per_pull, 2 * connection_.max_payload());
  const std::string request = fmt::format(R"({{"batch":{},"max_bytes":{},"expires":{}}})", messages,
                                          max_bytes, nanos(expiry));
  std::string reply = fmt::format("{}{}", inbox_.prefix(), ++sent_);
  if (!connection_.publish({subject_, request, {}, reply})) return;
  const auto now = Clock::now();
  open_ = {.reply = std::move(reply),
           .remaining = messages,
           .brief = expiry == brief_expiry,
           .give_up_at = now + expiry + grace_after_expiry};
  last_sent_at_ = now;
  if (!quiet_since_) quiet_since_ = now;
}

PullRequests::Answer PullRequests::receive(std::chrono::milliseconds timeout) {
  if (timeout > 0ms && !open_) {
    if (const auto pause = time_until(paused_until_); pause > 0ms)
      timeout = std::min(timeout, pause);
  }
  Reply reply = inbox_.next(timeout);
  if (reply.no_responders) {
    on_failure();
  } else if (!reply.message) {
    return {};
  } else if (reply.message->reply().starts_with("$JS.ACK.")) {
    on_delivery();
    return {.arrived = true, .delivered = read_delivery(*std::move(reply.message))};
  } else {
    on_status(*reply.message);
  }
  return {.arrived = true};
}

void PullRequests::on_delivery() {
  last_arrival_ = Clock::now();
  quiet_since_.reset();
  empty_for_ = {};
  if (!open_) return;
  open_->give_up_at = std::max(open_->give_up_at, last_arrival_ + grace_after_expiry);
  if (--open_->remaining == 0) open_.reset();
}

void PullRequests::on_status(const Message& status) {
  if (!open_ || status.subject() != open_->reply) return;
  empty_for_ += open_->brief ? brief_expiry : idle_expiry;
  open_.reset();
  if (const auto limit = read_batch_limit(status)) {
    max_batch_ = *limit;
    return;
  }
  const std::string_view code = status.header("Status");
  const std::string description = lower_case(status.header("Description"));
  const bool ended_normally = code == "404" || code == "408" || description.contains("maxbytes") ||
                              description == "batch completed";
  if (!ended_normally) on_failure();
}

void PullRequests::on_failure() {
  open_.reset();
  pause_for(100ms);
  empty_for_ = {};
  failed_ = true;
}

Clock::duration PullRequests::quiet_for() const {
  return quiet_since_ ? Clock::now() - *quiet_since_ : Clock::duration::zero();
}

bool PullRequests::ends_soon() const {
  // In a quick flow, even a long request is soon used up.
  return open_ && connection_.connected() &&
         Clock::now() < (open_->brief ? open_->give_up_at : last_arrival_ + brief_expiry);
}

void PullRequests::abandon() {
  paused_until_ = {};
  // The server drops a request whose reply subject nobody listens on.
  if (open_) inbox_.drain();
}

void PullRequests::close() {
  inbox_.close();
  open_.reset();
  quiet_since_.reset();
}

void PullRequests::keep_consumer() {
  // Only pulls count as activity. No message fits this one.
  if (Clock::now() - last_sent_at_.load() < 10s) return;
  last_sent_at_ = Clock::now();
  connection_.publish(
      {subject_, R"({"batch":1,"max_bytes":1,"expires":1000000})", {}, inbox_.prefix() + "keep"});
}

void PullRequests::interrupt() { connection_.publish({inbox_.prefix() + "wake"}); }

}  // namespace busway::jetstream
