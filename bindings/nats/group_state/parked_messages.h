#pragma once

#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "bindings/nats/namespace/namespace_client.h"
#include "bindings/nats/namespace/records.pb.h"
#include "bus/delivery/parking_store.h"
#include "jetstream/batch_api.h"

namespace busway::nats {

/// One consumer group's messages in the stream of parked events. An event's ID is the sequence of
/// its message. Not thread-safe. Every call throws Error.
class ParkedMessages {
 public:
  /// Each batch of requests gets its deadline from `new_context`.
  ParkedMessages(NamespaceClient& client, std::string consumer,
                 std::function<CallContext()> new_context);

  /// Visits the events that `state` has committed, with their writers, in the order of writing.
  /// Returns the sequences of all other messages.
  std::vector<std::uint64_t> scan(
      const records::ParkingState& state,
      const std::function<void(ParkedEvent, const std::string& writer)>& visit);
  /// As `scan`, but throws if it finds fewer messages than the stream has counted. Nobody else may
  /// be deleting them.
  std::vector<std::uint64_t> scan_all(
      const records::ParkingState& state,
      const std::function<void(ParkedEvent, const std::string& writer)>& visit);
  /// Fills in the IDs. After a failure, some of the events may be in the stream.
  void write(std::span<ParkedEvent> events, const std::string& writer);
  std::vector<std::optional<Event>> read(std::span<const std::uint64_t> ids);
  void erase(std::span<const std::uint64_t> ids);

 private:
  [[nodiscard]] jetstream::BatchApi batch_api() { return {client_.pipeline(), new_context_}; }
  std::vector<std::optional<jetstream::StoredMessage>> get(
      std::span<const std::uint64_t> sequences);
  /// Puts a record that is in parts together. Empty when a part has been deleted.
  std::optional<records::ParkedEvent> whole(std::uint64_t id, records::ParkedEvent record);
  [[nodiscard]] records::ParkedEvent decode(std::string stored) const;

  NamespaceClient& client_;
  const std::string consumer_;
  const std::string& stream_;
  const std::function<CallContext()> new_context_;
  /// How many messages the last scan found.
  std::uint64_t scanned_ = 0;
  /// By ID, for the events that were written or read in parts.
  std::map<std::uint64_t, std::vector<std::uint64_t>> parts_;
};

}  // namespace busway::nats
