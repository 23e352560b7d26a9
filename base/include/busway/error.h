#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>

namespace busway {

enum class ErrorCode : std::uint8_t {
  invalid,          ///< The input breaks a rule. The same call will fail again.
  too_large,        ///< The input exceeds a limit, which the message names.
  durable_channel,  ///< The event belongs in the service's intake, not on the bus.
  conflict,         ///< The request contradicts what exists already.
  not_found,        ///< What the request names does not exist.
  full,             ///< No space became free before the timeout. Nothing was accepted.
  would_deadlock,   ///< A handler would have waited for itself. Nothing was accepted.
  unavailable,      ///< The server cannot be reached, or cannot serve.
  outcome_unknown,  ///< The events may be stored. Sending them again may deliver an ID twice.
  timeout,          ///< The timeout passed.
  cancelled,        ///< A stop was requested through the stop token.
  closed,           ///< The bus is closed.
};

/// The exception that every call of the library throws. The message may name a payload's keys, and
/// never quotes its values.
class Error : public std::runtime_error {
 public:
  Error(ErrorCode code, const std::string& message) : std::runtime_error(message), code_(code) {}

  [[nodiscard]] ErrorCode code() const noexcept { return code_; }

 private:
  ErrorCode code_;
};

}  // namespace busway
