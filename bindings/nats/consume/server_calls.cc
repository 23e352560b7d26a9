#include "bindings/nats/consume/server_calls.h"

#include "bus/delivery/log.h"

namespace busway::nats {

void ServerCalls::report(const Error& error) {
  if (member_.halted()) return;
  // A stream may be missing, and the maintainer creates it again.
  session_.maintainer.wake();
  if (std::exchange(last_error_, error.what()) == error.what()) return;
  member_.workers().runner().set_last_error(error.what());
  log(*member_.config().bus,
      error.code() == ErrorCode::unavailable ? LogLevel::info : LogLevel::error,
      "subscriber {}: {}", quote(member_.config().name), error.what());
}

}  // namespace busway::nats
