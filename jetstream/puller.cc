#include "jetstream/puller.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"

namespace busway::jetstream {
namespace {

using namespace std::chrono_literals;

// A pull cannot be cancelled. While messages flow, pulls are brief, so that a clean stop can wait
// one out. An idle pull is long and for one message, so that the first arrival ends it.
constexpr auto brief_expiry = 100ms;
constexpr auto idle_expiry = 3s;
constexpr auto grace_after_expiry = 1s;
constexpr std::size_t bytes_per_pull = std::size_t{2} * 1024 * 1024;
// Each acknowledgement wakes the server. Those that follow each other closely go together.
constexpr auto close_acknowledgements = 400us;
constexpr std::size_t acknowledgements_together = 32;
constexpr std::size_t finished_remembered = 1024;
constexpr std::size_t most_bytes_to_reorder = std::size_t{32} * 1024 * 1024;

std::uint64_t number_of(std::string_view token) {
  return parse_number<std::uint64_t>(token).value_or(0);
}

}  // namespace

std::optional<Delivered> read_delivery(Message message) {
  // $JS.ACK.[domain.account.]stream.consumer.deliveries.sequence.consumer_sequence.time.pending
  const auto tokens = split(message.reply(), '.');
  if (tokens.size() < 9) return {};
  const std::size_t first = tokens.size() >= 11 ? 6 : 4;
  const std::uint64_t deliveries = number_of(tokens[first]);
  const std::chrono::nanoseconds since_1970(number_of(tokens[first + 3]));
  const MessageId stamp{number_of(tokens[first + 1]),
                        std::chrono::sys_time<std::chrono::nanoseconds>(since_1970)};
  const std::uint64_t pending = number_of(tokens[first + 4]);
  return Delivered{std::move(message), stamp, deliveries, pending};
}

std::optional<std::size_t> read_batch_limit(const Message& status) {
  constexpr std::string_view prefix = "Exceeded MaxRequestBatch of ";
  const std::string_view description = status.header("Description");
  if (!description.starts_with(prefix)) return {};
  return parse_number<std::size_t>(description.substr(prefix.size()));
}

Puller::Puller(Connection& connection, const std::string& stream, const std::string& consumer)
    : connection_(connection),
      pull_subject_(
          connection.api_subject(fmt::format("CONSUMER.MSG.NEXT.{}.{}", stream, consumer))),
      inbox_(connection) {
  inbox_.open();
}

void Puller::resume_in_order(const ConsumerInfo& consumer) {
  const std::scoped_lock lock(inbox_mutex_, held_mutex_);
  const auto here = static_cast<std::uint64_t>(std::ranges::count_if(
      held_, [&](const auto& entry) { return entry.first.sequence <= consumer.delivered; }));
  if (consumer.unacknowledged <= here) {
    end_resumption();
    return;
  }
  if (!resumption_) resumption_ = {.give_up_at = Clock::now() + consumer.config.ack_wait + 1s};
  resumption_->missing = consumer.unacknowledged - here;
  resumption_->through = consumer.delivered;
}

bool Puller::resuming() const {
  const std::scoped_lock lock(inbox_mutex_);
  return resumption_.has_value();
}

void Puller::stop_resuming() {
  const std::scoped_lock lock(inbox_mutex_);
  end_resumption();
}

void Puller::note_resumption(const MessageId& stamp, std::size_t bytes) {
  resumption_->bytes += bytes + sizeof(Delivered);
  resumption_->found_some = stamp.sequence <= resumption_->through;
  if (resumption_->found_some) {
    --resumption_->missing;
    pull_again_at_ = {};
  } else {
    // The missing ones are not due yet, and each look for them brings a new one.
    pull_again_at_ = Clock::now() + 250ms;
  }
  if (resumption_->missing == 0 || resumption_->bytes > most_bytes_to_reorder) end_resumption();
}

void Puller::end_resumption() {
  resumption_.reset();
  pull_again_at_ = {};
  std::ranges::sort(arrived_, {}, &Delivered::stamp);
}

void Puller::want(std::size_t messages) {
  const std::scoped_lock lock(inbox_mutex_);
  const auto now = Clock::now();
  if (inbox_.renew()) pull_.reset();
  // The answer may only be waiting to be read.
  while (pull_ && now >= pull_->give_up_at && receive(0ms)) {
  }
  if (pull_ && connection_.is_overdue(pull_->give_up_at)) {
    // A killed server sends no status, and neither may a missing consumer.
    suspicion_ = true;
    pull_.reset();
  }
  if (resumption_ && now >= resumption_->give_up_at) end_resumption();
  if (pull_ || now < pull_again_at_) return;
  if (resumption_) {
    pull(resumption_->found_some ? std::min(resumption_->missing, most_replies) : 1, brief_expiry);
    return;
  }
  if (!arrived_.empty()) return;
  const bool flowing = now - last_arrival_ < 1s || holds_any();
  pull(flowing ? messages : 1, flowing ? brief_expiry : idle_expiry);
}

void Puller::pull(std::size_t messages, std::chrono::milliseconds expiry) {
  messages = std::min(messages, max_batch_);
  // A message larger than max_bytes would never be delivered.
  const std::size_t max_bytes = std::max(bytes_per_pull, 2 * connection_.max_payload());
  const std::string request = fmt::format(R"({{"batch":{},"max_bytes":{},"expires":{}}})", messages,
                                          max_bytes, nanos(expiry));
  std::string reply = fmt::format("{}{}", inbox_.prefix(), ++pulls_);
  if (!connection_.publish({pull_subject_, request, {}, reply})) return;
  const auto now = Clock::now();
  pull_ = {.reply = std::move(reply),
           .remaining = messages,
           .brief = expiry == brief_expiry,
           .give_up_at = now + expiry + grace_after_expiry};
  last_pull_at_ = now;
  if (!quiet_since_) quiet_since_ = now;
}

std::optional<Delivered> Puller::next(std::chrono::milliseconds timeout) {
  const std::scoped_lock lock(inbox_mutex_);
  if (const auto pause = time_until(pull_again_at_); pause > 0ms)
    timeout = std::min(timeout, pause);
  if (arrived_.empty() || resumption_) {
    const bool may_gather = timeout > 0ms && has_unsent();
    if (!receive(may_gather ? 1ms : timeout) && may_gather) send_unsent();
  }
  if (arrived_.empty() || resumption_) return {};
  std::optional<Delivered> delivered = std::move(arrived_.front());
  arrived_.pop_front();
  return delivered;
}

Clock::duration Puller::quiet_for() const {
  const std::scoped_lock lock(inbox_mutex_);
  return quiet_since_ ? Clock::now() - *quiet_since_ : Clock::duration::zero();
}

bool Puller::receive(std::chrono::milliseconds timeout) {
  Reply reply = inbox_.next(timeout);
  if (reply.no_responders) {
    pull_.reset();
    pull_again_at_ = Clock::now() + 100ms;
    suspicion_ = true;
  } else if (!reply.message) {
    return false;
  } else if (reply.message->reply().starts_with("$JS.ACK.")) {
    on_delivery(*std::move(reply.message));
  } else {
    on_status(*reply.message);
  }
  return true;
}

void Puller::on_status(const Message& status) {
  if (!pull_ || status.subject() != pull_->reply) return;
  const std::string_view code = status.header("Status");
  pull_.reset();
  if (const auto limit = read_batch_limit(status)) {
    max_batch_ = *limit;
    return;
  }
  const std::string description = lower_case(status.header("Description"));
  const bool ran_its_course = code == "404" || code == "408" ||
                              description.find("maxbytes") != std::string::npos ||
                              description == "batch completed";
  if (!ran_its_course) {
    pull_again_at_ = Clock::now() + 100ms;
    suspicion_ = true;
  }
}

void Puller::on_delivery(Message message) {
  std::optional<Delivered> delivered = read_delivery(std::move(message));
  if (!delivered) return;
  const MessageId stamp = delivered->stamp;
  const std::string_view reply = delivered->message.reply();
  last_arrival_ = Clock::now();
  quiet_since_.reset();
  const std::size_t bytes = delivered->message.data().size();
  if (pull_) {
    pull_->give_up_at = std::max(pull_->give_up_at, last_arrival_ + grace_after_expiry);
    if (--pull_->remaining == 0) pull_.reset();
  }
  const std::scoped_lock lock(held_mutex_);
  // The server sends a message again when its acknowledgement was lost, or crossed a redelivery.
  if (delivered->deliveries > 1 && std::ranges::count(finished_, stamp) > 0) {
    unsent_.emplace_back(reply, "+ACK");
  } else if (held_.insert_or_assign(stamp, Held{std::string(reply), last_arrival_}).second) {
    arrived_.push_back(*std::move(delivered));
  } else {
    return;
  }
  if (resumption_) note_resumption(stamp, bytes);
}

bool Puller::holds_any() {
  const std::scoped_lock lock(held_mutex_);
  return !held_.empty();
}

bool Puller::has_unsent() {
  const std::scoped_lock lock(held_mutex_);
  return !unsent_.empty() && connection_.connected();
}

// Under the lock, so that whoever asks for confirmation next does so after them.
void Puller::send_unsent() {
  const std::scoped_lock lock(held_mutex_);
  for (; !unsent_.empty(); unsent_.pop_front()) {
    auto& [reply, verb] = unsent_.front();
    if (!connection_.publish({reply, verb})) return;
    if (verb == "+ACK") unconfirmed_ = std::move(reply);
  }
}

void Puller::acknowledge(const std::vector<MessageId>& stamps) {
  std::unique_lock lock(held_mutex_);
  for (const MessageId& stamp : stamps) {
    auto entry = held_.extract(stamp);
    if (!entry) continue;
    unsent_.emplace_back(std::move(entry.mapped().reply), "+ACK");
    if (finished_.size() == finished_remembered) finished_.pop_front();
    finished_.push_back(stamp);
  }
  const auto now = Clock::now();
  const bool is_close = now - std::exchange(acknowledged_at_, now) < close_acknowledgements;
  if (is_close && held_.empty() && unsent_.size() < acknowledgements_together) return;
  lock.unlock();
  send_unsent();
}

void Puller::confirm_acknowledgements(std::chrono::milliseconds timeout) {
  send_unsent();
  std::unique_lock lock(held_mutex_);
  const Outgoing again{unconfirmed_, "+ACK"};
  lock.unlock();
  // The server takes them in order, and answers one that asks when it has got that far.
  if (again.subject.empty() || !connection_.request(again, timeout).message) return;
  lock.lock();
  if (unconfirmed_ == again.subject) unconfirmed_.clear();
}

void Puller::give_back(const MessageId& stamp, std::chrono::milliseconds delay) {
  std::unique_lock lock(held_mutex_);
  if (auto entry = held_.extract(stamp)) {
    unsent_.emplace_back(std::move(entry.mapped().reply),
                         fmt::format(R"(-NAK {{"delay":{}}})", nanos(delay)));
  }
  lock.unlock();
  send_unsent();
}

void Puller::end_pull(Deadline deadline) {
  // In a quick flow, a longer pull is soon used up.
  const Deadline used_up_by = last_arrival_ + brief_expiry;
  while (pull_ && connection_.connected() &&
         Clock::now() < std::min(deadline, pull_->brief ? pull_->give_up_at : used_up_by)) {
    receive(20ms);
    arrived_.clear();
  }
  // The server drops a pull whose reply subject nobody listens on.
  if (pull_) inbox_.drain();
  while (receive(pull_ ? 1s : 0s)) {
  }
  inbox_.close();
  pull_.reset();
  arrived_.clear();
}

void Puller::give_back_all(Deadline deadline) {
  keep_alive(std::chrono::hours(1));
  const std::scoped_lock lock(inbox_mutex_);
  resumption_.reset();
  end_pull(deadline);
  send_unsent();

  std::unique_lock held_lock(held_mutex_);
  std::map<MessageId, Held> held = std::exchange(held_, {});
  held_lock.unlock();
  const auto left = time_until(deadline);
  if (held.empty()) {
    confirm_acknowledgements(left);
    return;
  }
  const auto last = held.extract(std::prev(held.end()));
  for (const auto& [stamp, entry] : held) connection_.publish({entry.reply, "-NAK"});
  connection_.request({last.mapped().reply, "-NAK"}, left);
}

void Puller::forget_all() {
  const std::scoped_lock lock(inbox_mutex_, held_mutex_);
  arrived_.clear();
  held_.clear();
  unsent_.clear();
  pull_.reset();
  resumption_.reset();
  unconfirmed_.clear();
}

void Puller::keep_alive(std::chrono::milliseconds interval) {
  // What arrives while a handler runs must be kept alive too.
  if (const std::unique_lock lock(inbox_mutex_, std::try_to_lock); lock && pull_) {
    while (receive(0ms)) {
    }
  }
  send_unsent();
  const std::scoped_lock lock(held_mutex_);
  const auto now = Clock::now();
  // Under the lock, since an in-progress after a delayed give-back would cancel the delay.
  for (auto& [stamp, held] : held_) {
    if (now - held.touched >= interval && connection_.publish({held.reply, "+WPI"})) {
      held.touched = now;
    }
  }
}

void Puller::keep_consumer() {
  // Only pulls count as activity. No message fits this one.
  if (Clock::now() - last_pull_at_.load() < 10s) return;
  last_pull_at_ = Clock::now();
  connection_.publish({pull_subject_,
                       R"({"batch":1,"max_bytes":1,"expires":1000000})",
                       {},
                       inbox_.prefix() + "keep"});
}

void Puller::interrupt() { connection_.publish({inbox_.prefix() + "wake"}); }

}  // namespace busway::jetstream
