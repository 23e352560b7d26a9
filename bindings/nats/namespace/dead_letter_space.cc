#include "bindings/nats/namespace/dead_letter_space.h"

#include "base/fail.h"
#include "base/text.h"
#include "jetstream/api_error.h"
#include "jetstream/header_scan.h"
#include "jetstream/provision.h"

namespace busway::nats {
namespace {

using namespace std::chrono_literals;

// With this much free space, all writers together cannot fill the stream while a credit lasts.
constexpr std::uint64_t ample_space = 256 * mebibyte;
constexpr auto credit_time = 20ms;
// What the server stores with each message, besides its subject and data.
constexpr std::uint64_t bytes_around_message = 80;

}  // namespace

std::uint64_t group_budget_of(const jetstream::StreamInfo& stream) {
  const std::uint64_t size = stream.max_bytes.value_or(std::numeric_limits<std::uint64_t>::max());
  const auto stated = stream.metadata.find(group_budget_key);
  if (stated == stream.metadata.end()) return size;
  return parse_number<std::uint64_t>(stated->second).value_or(size);
}

// Checking first is safer than being refused: a cluster remembers the Nats-Msg-Id of a message that
// it had no space for, and then reports the next try as stored.
std::size_t DeadLetterSpace::require(const jetstream::Api& api, const std::string& consumer,
                                     std::size_t bytes) {
  const auto asked_at = Clock::now();
  if (const MutexLock lock(mutex_); asked_at < credit_until_ && bytes <= credit_bytes_) {
    credit_bytes_ -= bytes;
    return max_message_bytes_;
  }
  const std::string& name = client_.layout().dead_stream;
  const jetstream::StreamInfo stream = api.stream(name);
  const std::uint64_t size = stream.max_bytes.value_or(std::numeric_limits<std::uint64_t>::max());
  const std::uint64_t budget = group_budget_of(stream);
  if (stream.bytes + bytes > std::min(budget, size)) {
    // No redrive or purge could ever free enough space for one that is larger than the whole
    // budget.
    if (bytes_of(api, stream, consumer) + (bytes > budget ? 0 : bytes) > budget) {
      fail(ErrorCode::full,
           "the dead letters of {} fill the {} bytes that it has in {}; redrive or purge some",
           quote(unescape_group_name(consumer)), budget, name);
    }
    if (stream.bytes + bytes > size)
      enlarge(api, stream, budget, std::max<std::uint64_t>(bytes, budget / 4));
  }
  const MutexLock lock(mutex_);
  credit_bytes_ = stream.bytes + ample_space <= std::min(budget, size) ? mebibyte : 0;
  credit_until_ = asked_at + credit_time;
  max_message_bytes_ = client_.connection().max_payload();
  if (stream.max_message_bytes > 0)
    max_message_bytes_ = std::min<std::size_t>(max_message_bytes_, stream.max_message_bytes);
  return max_message_bytes_;
}

// The server counts a subject's messages but not their bytes. Those are read only when the count
// has changed by an eighth, and are otherwise estimated from it.
std::uint64_t DeadLetterSpace::bytes_of(const jetstream::Api& api,
                                        const jetstream::StreamInfo& stream,
                                        const std::string& consumer) {
  const Layout& layout = client_.layout();
  const std::vector<std::string> subjects{layout.dead_subject(consumer),
                                          layout.dead_part_subject(consumer)};
  auto counts = api.count_by_subject(layout.dead_stream, ">");
  const std::uint64_t messages = counts[subjects[0]] + counts[subjects[1]];
  if (messages == 0) return 0;
  if (messages >= stream.messages) return stream.bytes;
  MutexLock lock(mutex_);
  Usage usage = usage_[consumer];
  lock.unlock();
  if (std::max(messages, usage.messages) - std::min(messages, usage.messages) >
      usage.messages / 8) {
    usage = {};
    for (const std::string& subject : subjects) {
      if (counts[subject] == 0) continue;
      jetstream::scan_headers(
          api, layout.dead_stream, {subject}, 1, [&](const jetstream::Delivered& found) {
            ++usage.messages;
            usage.bytes +=
                parse_number<std::uint64_t>(found.message.header("Nats-Msg-Size")).value_or(0) +
                subject.size() + bytes_around_message;
            return true;
          });
    }
    lock.lock();
    usage_[consumer] = usage;
  }
  return usage.messages == 0 ? 0 : usage.bytes / usage.messages * messages;
}

void DeadLetterSpace::enlarge(const jetstream::Api& api, const jetstream::StreamInfo& stream,
                              std::uint64_t budget, std::uint64_t more) {
  const std::string& name = client_.layout().dead_stream;
  if (!stream.metadata.contains(group_budget_key))
    api.set_stream_metadata(name, group_budget_key, std::to_string(budget));
  try {
    api.enlarge_stream(name, stream.max_bytes.value_or(0) + more);
  } catch (const jetstream::ApiError& error) {
    if (!jetstream::is_about_storage(error)) throw;
    const auto counts = api.count_by_subject(name, client_.layout().dead_subject("*"));
    const auto most =
        std::ranges::max_element(counts, {}, [](const auto& entry) { return entry.second; });
    fail(ErrorCode::full,
         "the stream {} is full, and the server has no space to enlarge it; redrive or purge the "
         "dead letters of {}",
         name,
         most == counts.end()
             ? "any group"
             : quote(unescape_group_name(most->first.substr(most->first.rfind('.') + 1))));
  }
}

}  // namespace busway::nats
