#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <set>
#include <string>

#include "bindings/nats/namespace/namespace_client.h"
#include "bindings/nats/namespace/records.pb.h"
#include "jetstream/puller.h"

namespace busway::nats {

bool is_settled(const records::Checkpoint& checkpoint, std::size_t event);
void set_settled(records::Checkpoint& checkpoint, std::size_t event);
std::size_t count_settled(const records::Checkpoint& checkpoint);

/// Where one consumer group records how far it has got inside frames.
class Checkpoints {
 public:
  Checkpoints(NamespaceClient& client, std::string consumer, std::string incarnation)
      : client_(&client), consumer_(std::move(consumer)), incarnation_(std::move(incarnation)) {}

  /// These throw Error.
  [[nodiscard]] std::set<std::uint64_t> frames_with_one(const jetstream::Api& api) const;
  [[nodiscard]] std::optional<records::Checkpoint> load(const jetstream::Api& api,
                                                        const jetstream::MessageId& frame) const;
  void save(const jetstream::Api& api, const jetstream::MessageId& frame,
            const records::Checkpoint& checkpoint) const;
  /// Deletes all of the group's checkpoints, except those that `store_again` stores.
  void erase_all(const jetstream::Api& api, const std::function<void()>& store_again) const;

  /// Does not wait, and may not arrive.
  void post(const jetstream::MessageId& frame, const records::Checkpoint& checkpoint) const;

 private:
  [[nodiscard]] std::string subject_of(const jetstream::MessageId& frame) const;
  [[nodiscard]] std::string encode(const jetstream::MessageId& frame,
                                   records::Checkpoint checkpoint) const;

  NamespaceClient* client_;
  std::string consumer_;
  std::string incarnation_;
};

/// Erases the checkpoints, of any group, in frames that have been trimmed. A crash can leave some.
void sweep_checkpoints(NamespaceClient& client, const jetstream::Api& api,
                       std::uint64_t first_sequence);

}  // namespace busway::nats
