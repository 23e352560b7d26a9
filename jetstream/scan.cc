#include "jetstream/scan.h"

#include <fmt/format.h>

#include "base/fail.h"

namespace busway::jetstream {

using namespace std::chrono_literals;

Scan::Scan(const Api& api, std::string stream, std::uint64_t first,
           std::vector<std::string> filters)
    : connection_(api.connection()),
      stream_(std::move(stream)),
      inbox_(connection_),
      next_sequence_(first) {
  api.put_consumer(
      stream_,
      {.name = consumer_, .filters = std::move(filters), .start = first, .acknowledged = false});
}

// If this request is lost, the consumer expires by itself.
Scan::~Scan() {  // NOLINT(bugprone-exception-escape)
  connection_.publish({connection_.api_subject("CONSUMER.DELETE." + stream_ + '.' + consumer_),
                       {},
                       {},
                       inbox_.prefix() + "gone"});
}

// NOLINTNEXTLINE(misc-no-recursion): it calls itself once, after it has learned of the limit
std::vector<Delivered> Scan::read(std::size_t max_messages, std::size_t max_bytes,
                                  std::chrono::milliseconds timeout) {
  std::vector<Delivered> messages;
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
    Reply next = inbox_.next(timeout);
    if (!next.message) break;
    if (next.message->reply().empty()) {
      if (const auto limit = read_batch_limit(*next.message); limit && *limit < max_messages) {
        max_batch_ = *limit;
        return read(max_messages, max_bytes, timeout);
      }
      // The status of an earlier pull may come after its last message.
      if (next.message->subject() == reply) break;
      continue;
    }
    std::optional<Delivered> delivered = read_delivery(*std::move(next.message));
    if (!delivered || delivered->consumer_sequence != messages_read_ + 1) break;
    ++messages_read_;
    next_sequence_ = delivered->stamp.sequence + 1;
    messages.push_back(*std::move(delivered));
    if (messages.back().pending == 0) break;
  }
  return messages;
}

bool Scan::is_at_end(const Api& api) const {
  const auto consumer = api.find_consumer(stream_, consumer_);
  return consumer && consumer->undelivered == 0 && consumer->consumer_sequence == messages_read_;
}

void scan_messages(const Api& api, const std::string& stream,
                   const std::vector<std::string>& filters, std::uint64_t first,
                   const std::function<bool(Delivered)>& visit) {
  constexpr std::size_t messages_at_once = 4096;
  constexpr std::size_t bytes_at_once = std::size_t{8} * 1024 * 1024;
  constexpr int most_tries_without_progress = 3;
  for (int tries = 0; tries < most_tries_without_progress; ++tries) {
    Scan scan(api, stream, first, filters);
    for (std::vector<Delivered> page;
         !(page = scan.read(messages_at_once, bytes_at_once, 5s)).empty(); tries = 0) {
      const bool is_last_page = page.back().pending == 0;
      for (Delivered& message : page) {
        if (!visit(std::move(message))) return;
      }
      if (is_last_page) return;
    }
    if (scan.is_at_end(api)) return;
    first = scan.next_sequence();
  }
  fail(ErrorCode::unavailable, "the server stopped sending the messages of {}", stream);
}

}  // namespace busway::jetstream
