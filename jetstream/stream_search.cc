#include "jetstream/stream_search.h"

namespace busway::jetstream {

std::optional<StoredMessage> oldest_owed(const Api& api, const std::string& stream,
                                         const ConsumerInfo& consumer) {
  const auto search = [&](auto next_message) {
    std::optional<StoredMessage> oldest;
    for (const std::string& filter : consumer.config.filters) {
      auto message = (api.*next_message)(stream, consumer.floor + 1, filter);
      if (message && (!oldest || message->sequence < oldest->sequence)) oldest = std::move(message);
    }
    return oldest;
  };
  if (consumer.undelivered + consumer.unacknowledged == 0) {
    return search(&Api::next_message_from_any_replica);
  }
  auto oldest = search(&Api::next_message);
  // The server also says "not found" when it cannot read its store.
  return oldest ? oldest : search(&Api::next_message);
}

std::uint64_t sequence_at(const Api& api, const std::string& stream, const StreamInfo& info,
                          Time time) {
  std::uint64_t low = std::max<std::uint64_t>(info.first, 1);
  std::uint64_t high = info.last + 1;
  while (low < high) {
    const std::uint64_t middle = low + (high - low) / 2;
    const auto message = api.next_message(stream, middle, ">");
    if (message && message->time < time) {
      low = message->sequence + 1;
    } else {
      high = middle;
    }
  }
  return high;
}

}  // namespace busway::jetstream
