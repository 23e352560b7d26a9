#pragma once

#include <cstdint>
#include <optional>

#include <busway/time.h>

#include "jetstream/message.h"

// What a consumer answers to a pull request.
namespace busway::jetstream {

/// Identifies a stored message. The sequence alone does not: a recreated stream counts from 1.
struct MessageId {
  std::uint64_t sequence = 0;
  /// When the server stored it.
  Time time{};

  auto operator<=>(const MessageId&) const = default;
};

/// A message of a stream, as a consumer delivered it.
struct Delivered {
  Message message;
  MessageId stamp;
  /// 1 the first time.
  std::uint64_t deliveries;
  /// How many more the consumer had to deliver.
  std::uint64_t pending;
  /// Counts the consumer's deliveries to all its clients, redeliveries included.
  std::uint64_t consumer_sequence = 0;
};

/// Empty when its reply subject is not that of a delivery.
std::optional<Delivered> read_delivery(Message message);

/// The server's `max_request_batch`, when the status refuses a pull for asking for more.
std::optional<std::size_t> read_batch_limit(const Message& status);

}  // namespace busway::jetstream
