#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include <busway/event.h>

namespace busway {

/// What the intake did with one event.
struct Receipt {
  enum class Status : std::uint8_t {
    stored,
    duplicate,  ///< The same event was there already.
    conflict,   ///< Another event has its ID. This one is not stored.
  };

  std::string id;
  /// The position of the event with that ID in its tenant's log.
  std::uint64_t seq = 0;
  Status status = Status::stored;
};

/// Stores events of one tenant, and returns a receipt for each, in order. Throws Error: `invalid`
/// or `too_large` when the same events would be refused again, and `not_found` when there is no
/// such tenant; nothing was stored then. After any other error, some events may be stored. It is
/// safe to give them again, because none is stored twice.
using Intake = std::function<std::vector<Receipt>(std::span<const Event>)>;

/// Returns the intake of a remote service, given a URL such as "https://busway.example:8080".
/// `ca_file` replaces the system's certificate authorities. One thread at a time may call it.
/// Throws Error on a malformed key.
Intake http_intake(std::string url, std::string key, std::string ca_file = {});

}  // namespace busway
