#pragma once

#include <chrono>
#include <optional>

#include "base/text.h"
#include "jetstream/api.h"

namespace busway::nats {

/// The key under which the metadata of the event stream holds the namespace's history, in
/// milliseconds.
inline constexpr const char* history_key = "busway.history_ms";

/// How long the namespace keeps events that are in no group's backlog. Empty if there is no age
/// limit.
inline std::optional<std::chrono::milliseconds> history_of(const jetstream::StreamInfo& events) {
  const auto setting = events.metadata.find(history_key);
  if (setting == events.metadata.end()) return {};
  const auto millis = parse_number<std::int64_t>(setting->second);
  if (!millis || *millis < 0) return {};
  return std::chrono::milliseconds(*millis);
}

}  // namespace busway::nats
