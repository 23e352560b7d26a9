#pragma once

#include <cstdint>

#include <busway/options.h>
#include <busway/schemas.h>

#include "bus/catalog/channel_name.h"

// Who may publish on a bus, and what.
namespace busway {

/// Whether this thread runs handlers of the bus that has these options.
bool in_handler_of(const BusOptions& bus);

/// Who may publish on a bus. Closing goes through these in order.
enum class Admission : std::uint8_t { everyone, own_handlers, nobody };

inline bool admits_caller(Admission admission, const BusOptions& bus) {
  return admission == Admission::everyone ||
         (admission == Admission::own_handlers && in_handler_of(bus));
}

/// What a bus asks of a valid event. Throws Error.
inline void check_for_bus(const Event& event, const BusOptions& bus) {
  refuse_if_durable(event.type());
  if (bus.schemas) bus.schemas->check(event, /*for_bus=*/true);
}

}  // namespace busway
