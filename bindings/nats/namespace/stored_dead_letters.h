#pragma once

#include "base/mutex.h"
#include "bindings/nats/namespace/namespace_client.h"
#include "bus/delivery/dead_letter_store.h"

namespace busway::nats {

/// Dead letters in a stream of their own. A dead letter's ID is its sequence.
class StoredDeadLetters final : public DeadLetterStore {
 public:
  explicit StoredDeadLetters(NamespaceClient& client) : client_(client) {}

  void add(DeadLetter& dead_letter, std::string_view token, const std::stop_token& stop) override;
  std::optional<DeadLetter> next(std::uint64_t after, std::string_view subscriber) override;
  std::uint64_t last_id() override;
  std::uint64_t count() override;
  bool remove(const DeadLetter& dead_letter) override;

 private:
  /// Returns the largest size that a message may have. Throws Error if the stream has no space for
  /// this many bytes.
  std::size_t require_space(const jetstream::Api& api, std::size_t bytes);

  NamespaceClient& client_;
  Mutex mutex_;
  /// This many bytes may be stored until `credit_until_` without checking the stream again.
  std::uint64_t credit_bytes_ GUARDED_BY(mutex_) = 0;
  Deadline credit_until_ GUARDED_BY(mutex_);
  std::size_t max_message_bytes_ GUARDED_BY(mutex_) = 0;
};

}  // namespace busway::nats
