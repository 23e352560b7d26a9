#pragma once

#include <map>
#include <string>

#include "base/mutex.h"
#include "bindings/nats/namespace/namespace_client.h"

namespace busway::nats {

/// In the metadata of the stream of dead letters: how many bytes each group may use. Without it,
/// that is the stream's size.
inline constexpr const char* group_budget_key = "busway.group_bytes";

std::uint64_t group_budget_of(const jetstream::StreamInfo& stream);

/// Gives each consumer group the same budget for dead letters, and enlarges their stream when that
/// is full and a group has not used its budget. Thread-safe.
class DeadLetterSpace {
 public:
  explicit DeadLetterSpace(NamespaceClient& client) : client_(client) {}

  /// Returns the largest size that a message may have. Throws Error if the group cannot store this
  /// many bytes.
  std::size_t require(const jetstream::Api& api, const std::string& consumer, std::size_t bytes);

 private:
  /// A group's dead letters when they were last measured.
  struct Usage {
    std::uint64_t messages = 0;
    std::uint64_t bytes = 0;
  };
  std::uint64_t bytes_of(const jetstream::Api& api, const jetstream::StreamInfo& stream,
                         const std::string& consumer);
  void enlarge(const jetstream::Api& api, const jetstream::StreamInfo& stream, std::uint64_t budget,
               std::uint64_t more);

  NamespaceClient& client_;
  Mutex mutex_;
  std::map<std::string, Usage> usage_ GUARDED_BY(mutex_);
  /// This many bytes may be stored until `credit_until_` without checking the stream again.
  std::uint64_t credit_bytes_ GUARDED_BY(mutex_) = 0;
  Deadline credit_until_ GUARDED_BY(mutex_);
  std::size_t max_message_bytes_ GUARDED_BY(mutex_) = 0;
};

}  // namespace busway::nats
