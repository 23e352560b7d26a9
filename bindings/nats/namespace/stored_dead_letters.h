#pragma once

#include <mutex>

#include "bindings/nats/namespace/namespace_client.h"
#include "bus/delivery/dead_letter_store.h"

namespace busway::nats {

/// Dead letters in a stream of their own. A letter's ID is its sequence.
class StoredDeadLetters final : public DeadLetterStore {
 public:
  explicit StoredDeadLetters(NamespaceClient& client) : client_(client) {}

  void add(DeadLetter& letter, std::string_view token, const std::stop_token& stop) override;
  std::optional<DeadLetter> next(std::uint64_t after, std::string_view subscriber) override;
  std::uint64_t last_id() override;
  std::uint64_t count() override;
  bool remove(const DeadLetter& letter) override;

 private:
  /// How large a message may be. Throws Error when the stream has no room for this many bytes.
  std::size_t require_room(const jetstream::Api& api, std::size_t bytes);

  NamespaceClient& client_;
  std::mutex mutex_;
  /// What may be stored until then without another look at the stream.
  std::uint64_t credit_bytes_ = 0;
  Deadline credit_until_;
  std::size_t max_message_bytes_ = 0;
};

}  // namespace busway::nats
