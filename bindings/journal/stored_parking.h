#pragma once

#include "bindings/journal/storage.h"
#include "bus/delivery/group_dispatcher.h"

namespace busway::journal {

/// The parked events of one consumer group.
class StoredParking final : public ParkingStore {
 public:
  StoredParking(Storage& storage, std::string group)
      : storage_(storage), group_(std::move(group)) {}

  void scan(const std::function<void(ParkedEvent)>& visit) override;
  void write(std::span<ParkedEvent> events) override;
  std::vector<std::optional<Event>> read(std::span<const std::uint64_t> ids) override;
  void erase(std::span<const std::uint64_t> ids) override;
  /// Other processes read the events themselves.
  void publish_summary(const ParkingSummary& /*summary*/) override {}

  // These are for a group without a dispatcher, and do what the dispatcher's would.
  [[nodiscard]] std::vector<ParkedKey> list();
  std::uint64_t act_on_key(std::string_view key, ParkedKeyAction action);

  /// It needs no encryption key.
  [[nodiscard]] std::uint64_t count();

 private:
  [[nodiscard]] std::string place_of(std::uint64_t order) const;
  /// The row has the ID, the position and the record.
  [[nodiscard]] ParkedEvent decode_row(const sqlite::Rows& row) const;

  Storage& storage_;
  const std::string group_;
};

}  // namespace busway::journal
