#pragma once

#include <fmt/core.h>

#include <string>

#include <busway/receipt.h>

#include "base/fail.h"
#include "base/text.h"
#include "http/refusal.h"

namespace busway::service {

using http::Refusal;

/// Throws a Refusal with the HTTP status 403.
template <class... Arguments>
[[noreturn]] void forbid(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  throw Refusal(403, ErrorCode::invalid,
                fmt::format(format, std::forward<Arguments>(arguments)...));
}

inline std::string describe_conflict(const Receipt& receipt) {
  return fmt::format("another event has its ID, at Seq {}", receipt.seq);
}

}  // namespace busway::service
