#include "jetstream/delivered.h"

#include "base/text.h"

namespace busway::jetstream {

std::optional<Delivered> read_delivery(Message message) {
  // $JS.ACK.[domain.account.]stream.consumer.deliveries.sequence.consumer_sequence.time.pending
  const auto tokens = split(message.reply(), '.');
  if (tokens.size() < 9) return {};
  const std::size_t first = tokens.size() >= 11 ? 6 : 4;
  const auto field = [&](std::size_t index) {
    return parse_number<std::uint64_t>(tokens[first + index]).value_or(0);
  };
  const std::chrono::sys_time<std::chrono::nanoseconds> stored{std::chrono::nanoseconds(field(3))};
  // The tokens stay valid, because moving a Message does not move its text.
  return Delivered{.message = std::move(message),
                   .stamp = {field(1), stored},
                   .deliveries = field(0),
                   .pending = field(4),
                   .consumer_sequence = field(2)};
}

std::optional<std::size_t> read_batch_limit(const Message& status) {
  constexpr std::string_view prefix = "Exceeded MaxRequestBatch of ";
  const std::string_view description = status.header("Description");
  if (!description.starts_with(prefix)) return {};
  return parse_number<std::size_t>(description.substr(prefix.size()));
}

}  // namespace busway::jetstream
