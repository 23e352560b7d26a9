#pragma once

#include <memory>
#include <string>

#include "bindings/nats/group_state/lease.h"
#include "bindings/nats/group_state/parked_messages.h"

namespace busway::nats {

/// The parking store of a group's leader, for one term. A write counts once the group's
/// ParkingState has committed it, and succeeds only if the term has lasted until then. So a later
/// leader finds every event whose frame an earlier one may have acknowledged.
class StoredParking final : public ParkingStore {
 public:
  StoredParking(NamespaceClient& client, const std::string& consumer,
                std::shared_ptr<const Term> term, const std::function<CallContext()>& new_context);

  void scan(const std::function<void(ParkedEvent)>& visit) override;
  void write(std::span<ParkedEvent> events) override;
  std::vector<std::optional<Event>> read(std::span<const std::uint64_t> ids) override;
  void erase(std::span<const std::uint64_t> ids) override;
  void publish_summary(const ParkingSummary& summary) override;

 private:
  [[nodiscard]] jetstream::Api api() const { return {client_.connection(), new_context_()}; }
  void require_term() const;
  /// Whether the stream has been deleted since it stored this ID. Throws Error while that is
  /// unclear.
  bool is_lost_with_stream(std::uint64_t id);
  void make_space(std::span<const ParkedEvent> events);
  /// Stores the state, and keeps the group's record in step with it.
  void commit(const records::ParkingState& state);

  NamespaceClient& client_;
  const std::string consumer_;
  const std::string state_subject_;
  const std::shared_ptr<const Term> term_;
  const std::function<CallContext()> new_context_;
  ParkedMessages messages_;
  records::ParkingState state_;
  /// Of the stored state. 0 when there is none.
  std::uint64_t revision_ = 0;
  /// Empty until the first write, and after one that has failed.
  std::string writer_;
  /// Messages that a failed write has left behind.
  bool has_leftovers_ = false;
  /// Since when the stream has ended before an ID that was committed.
  std::optional<Clock::time_point> behind_since_;
};

}  // namespace busway::nats
