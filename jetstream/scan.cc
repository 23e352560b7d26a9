#include "jetstream/scan.h"

#include <fmt/format.h>

namespace busway::jetstream {

using namespace std::chrono_literals;

Scan::Scan(const Api& api, std::string stream, std::uint64_t first)
    : connection_(api.connection()),
      stream_(std::move(stream)),
      inbox_(connection_),
      next_sequence_(first) {
  api.put_consumer(stream_,
                   {.name = consumer_, .filters = {}, .start = first, .acknowledged = false});
}

// If this request is lost, the consumer expires by itself.
Scan::~Scan() {  // NOLINT(bugprone-exception-escape)
  connection_.publish({connection_.api_subject("CONSUMER.DELETE." + stream_ + '.' + consumer_),
                       {},
                       {},
                       inbox_.prefix() + "gone"});
}

// NOLINTNEXTLINE(misc-no-recursion): it calls itself once, after it has learned of the limit
std::vector<Message> Scan::read(std::size_t max_messages, std::size_t max_bytes) {
  std::vector<Message> messages;
  inbox_.renew();
  max_messages = std::min(max_messages, max_batch_);
  const std::string reply = inbox_.prefix() + std::to_string(++pulls_);
  const std::string request =
      fmt::format(R"({{"batch":{},"max_bytes":{},"no_wait":true}})", max_messages, max_bytes);
  connection_.publish(
      {connection_.api_subject(fmt::format("CONSUMER.MSG.NEXT.{}.{}", stream_, consumer_)),
       request,
       {},
       reply});
  connection_.flush(1s);
  while (messages.size() < max_messages) {
    Reply next = inbox_.next(500ms);
    if (!next.message) break;
    if (next.message->reply().empty()) {
      if (const auto limit = read_batch_limit(*next.message); limit && *limit < max_messages) {
        max_batch_ = *limit;
        return read(max_messages, max_bytes);
      }
      // The status of an earlier pull may come after its last message.
      if (next.message->subject() == reply) break;
      continue;
    }
    std::optional<Delivered> delivered = read_delivery(*std::move(next.message));
    if (!delivered || delivered->stamp.sequence != next_sequence_) break;
    messages.push_back(std::move(delivered->message));
    ++next_sequence_;
  }
  return messages;
}

}  // namespace busway::jetstream
