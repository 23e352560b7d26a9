#pragma once

#include <cstddef>
#include <optional>
#include <string>

#include "bindings/nats/place.h"
#include "bindings/nats/records.pb.h"
#include "jetstream/puller.h"

namespace busway::nats {

bool is_settled(const records::Position& position, std::size_t event);
void set_settled(records::Position& position, std::size_t event);
std::size_t count_settled(const records::Position& position);

/// Where one name records how far it has got inside frames.
class Positions {
 public:
  Positions(Place& place, std::string consumer, std::string incarnation)
      : place_(&place), consumer_(std::move(consumer)), incarnation_(std::move(incarnation)) {}

  /// These throw Error.
  [[nodiscard]] std::optional<records::Position> load(const jetstream::Api& api,
                                                      const jetstream::Stamp& frame) const;
  void save(const jetstream::Api& api, const jetstream::Stamp& frame,
            const records::Position& position) const;
  void erase(const jetstream::Api& api, const jetstream::Stamp& frame) const;

  /// Does not wait, and may not arrive.
  void post(const jetstream::Stamp& frame, const records::Position& position) const;

 private:
  [[nodiscard]] std::string subject_of(const jetstream::Stamp& frame) const;
  [[nodiscard]] std::string encode(const jetstream::Stamp& frame, records::Position position) const;

  Place* place_;
  std::string consumer_;
  std::string incarnation_;
};

/// Erases the positions, of any name, in frames that have been trimmed. A crash can leave some.
void sweep_positions(Place& place, const jetstream::Api& api, std::uint64_t first_sequence);

}  // namespace busway::nats
