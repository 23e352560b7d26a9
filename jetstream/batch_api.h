#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "jetstream/api.h"
#include "jetstream/pipeline.h"

namespace busway::jetstream {

/// Stores, reads and deletes many messages, with one round trip for each batch of requests.
/// Thread-safe. Every call throws Error.
class BatchApi {
 public:
  /// The largest batch of `get_messages`. Its answers are in base64, and so a third larger.
  static constexpr std::size_t max_gets = most_replies * 3 / 4;

  /// Each batch gets its deadline from `new_context`.
  BatchApi(Pipeline& pipeline, std::function<CallContext()> new_context)
      : pipeline_(pipeline), new_context_(std::move(new_context)) {}

  /// Stores the messages as one batch, and returns their sequences. A retry can change their order,
  /// and can store a message twice unless it has a Nats-Msg-Id.
  [[nodiscard]] std::vector<std::uint64_t> publish(std::span<const Outgoing> messages) const;
  /// Returns the stream leader's answer to each query.
  [[nodiscard]] std::vector<std::optional<StoredMessage>> get_messages(
      const std::string& stream, std::span<const MessageQuery> queries) const;
  /// Returns the data of `count` consecutive messages from any replica, which may lack the newest.
  /// A missing message is an empty string. `count` must not exceed `most_replies`.
  [[nodiscard]] std::vector<std::string> read_from_any_replica(const std::string& stream,
                                                               std::uint64_t first,
                                                               std::size_t count) const;
  /// A message that is already gone is not an error.
  void delete_messages(const std::string& stream, std::span<const std::uint64_t> sequences) const;

 private:
  Pipeline& pipeline_;
  const std::function<CallContext()> new_context_;
};

}  // namespace busway::jetstream
