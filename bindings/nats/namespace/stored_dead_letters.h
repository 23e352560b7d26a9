#pragma once

#include "bindings/nats/namespace/dead_letter_space.h"
#include "bindings/nats/namespace/namespace_client.h"
#include "bus/delivery/dead_letter_store.h"

namespace busway::nats {

/// Dead letters in a stream of their own. A dead letter's ID is its sequence.
class StoredDeadLetters final : public DeadLetterStore {
 public:
  explicit StoredDeadLetters(NamespaceClient& client) : client_(client), space_(client) {}

  void add(DeadLetter& dead_letter, std::string_view token, const std::stop_token& stop) override;
  std::optional<DeadLetter> next(std::uint64_t after, std::string_view subscriber) override;
  std::uint64_t last_id() override;
  std::uint64_t count() override;
  bool contains(std::uint64_t id) override;
  std::uint64_t budget() override;
  void share_refusal(const std::string& tenant,
                     const std::optional<TenantRefusal>& refusal) override;
  bool remove(const DeadLetter& dead_letter) override;
  /// Deletes every dead letter of one subscriber. Throws Error.
  void remove_all(const jetstream::Api& api, const std::string& consumer);

 private:
  DeadLetter read_whole(const jetstream::StoredMessage& first);

  NamespaceClient& client_;
  DeadLetterSpace space_;
};

}  // namespace busway::nats
