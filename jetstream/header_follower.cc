#include "jetstream/header_follower.h"

#include <fmt/format.h>

#include "base/text.h"

namespace busway::jetstream {
namespace {

constexpr std::chrono::seconds header_pull_lifetime{2};

// A delivery's reply subject is
// $JS.ACK.[domain.account.]stream.consumer.deliveries.sequence.consumer_sequence.time.pending
std::pair<std::string_view, std::uint64_t> consumer_and_its_sequence(const Message& message) {
  const auto tokens = split(message.reply(), '.');
  const std::size_t consumer = tokens.size() >= 11 ? 5 : 3;
  return {tokens.at(consumer), parse_number<std::uint64_t>(tokens.at(consumer + 3)).value_or(0)};
}

}  // namespace

std::optional<Delivered> HeaderFollower::next(const Api& api, std::chrono::milliseconds timeout) {
  if (inbox_.renew()) drop_consumer();
  if (consumer_.empty()) create_consumer(api);
  if (awaited_ == 0) pull();
  Reply reply = inbox_.next(timeout);
  if (!reply.message) {
    if (connection_.is_overdue(pull_overdue_at_)) drop_consumer();
    return {};
  }
  if (reply.message->reply().empty()) {
    read_status(*reply.message);
    return {};
  }
  std::optional<Delivered> delivered = read_delivery(*std::move(reply.message));
  if (!delivered) return {};
  const auto [consumer, number] = consumer_and_its_sequence(delivered->message);
  if (consumer != consumer_) return {};
  if (number != ++received_) {
    drop_consumer();
    return {};
  }
  --awaited_;
  next_sequence_ = delivered->stamp.sequence + 1;
  has_caught_up_ = has_caught_up_ || delivered->pending == 0;
  return delivered;
}

void HeaderFollower::read_status(const Message& status) {
  if (status.subject() != pull_reply_) return;
  // The status of an expired pull says how many messages it did not bring. If more than that are
  // awaited, the last ones were lost on the way.
  if (status.header("Status") == "408" &&
      parse_number<std::size_t>(status.header("Nats-Pending-Messages")) == awaited_) {
    has_caught_up_ = has_caught_up_ || awaited_ == batch_;
    awaited_ = 0;
  } else if (const auto limit = read_batch_limit(status); limit && *limit < batch_) {
    batch_ = *limit;
    awaited_ = 0;
  }
  // After any other status the pull becomes overdue, which paces the making of new consumers.
}

void HeaderFollower::create_consumer(const Api& api) {
  std::string name = temporary_consumer_name();
  api.put_consumer(stream_, {.name = name,
                             .filters = {},
                             .start = next_sequence_,
                             .headers_only = true,
                             .acknowledged = false});
  consumer_ = std::move(name);
  received_ = 0;
}

// If this request is lost, the consumer expires by itself.
void HeaderFollower::drop_consumer() {
  awaited_ = 0;
  if (consumer_.empty()) return;
  connection_.publish(
      {.subject = connection_.api_subject(fmt::format("CONSUMER.DELETE.{}.{}", stream_, consumer_)),
       .reply = inbox_.prefix() + "deleted"});
  consumer_.clear();
}

void HeaderFollower::pull() {
  pull_reply_ = inbox_.prefix() + std::to_string(++pulls_);
  awaited_ = batch_;
  pull_overdue_at_ = Clock::now() + header_pull_lifetime + std::chrono::seconds(1);
  const std::string request =
      fmt::format(R"({{"batch":{},"expires":{}}})", batch_, nanos(header_pull_lifetime));
  connection_.publish({.subject = connection_.api_subject(
                           fmt::format("CONSUMER.MSG.NEXT.{}.{}", stream_, consumer_)),
                       .data = request,
                       .reply = pull_reply_});
}

}  // namespace busway::jetstream
