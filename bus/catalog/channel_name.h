#pragma once

#include <cstddef>
#include <string_view>

#include <busway/catalog.h>

#include "base/fail.h"
#include "base/text.h"

namespace busway {

inline constexpr std::size_t max_channel_bytes = 200;
inline constexpr std::size_t max_tenant_bytes = 64;
inline constexpr std::size_t max_group_name_bytes = 64;

/// Throws Error unless the text is within `max_bytes` and is UTF-8 without control characters. The
/// message calls the text `what`.
[[gnu::always_inline]] inline void check_label(std::string_view what, std::string_view text,
                                               std::size_t max_bytes) {
  if (text.size() > max_bytes) refuse("{} is longer than {} bytes", what, max_bytes);
  if (!is_label(text)) refuse("{} must be UTF-8 without control characters", what);
}

/// Throws Error unless `type` is a legal channel name. Returns the built-in channel of that name,
/// or null.
const ChannelSpec* check_channel_name(std::string_view type);

/// Whether events on this channel may enter only through the service's intake.
inline bool is_durable(std::string_view type) {
  return (type.size() >= 5 && std::memcmp(type.data(), "work.", 5) == 0) ||
         same_bytes(type, "audit.recorded");
}

[[noreturn, gnu::cold]] inline void refuse_as_durable(std::string_view type) {
  fail(ErrorCode::durable_channel,
       "{} is a durable channel, which never travels on the bus; it goes through the intake of the "
       "service (POST /v1/events)",
       type);
}

inline void refuse_if_durable(std::string_view type) {
  if (is_durable(type)) refuse_as_durable(type);
}

}  // namespace busway
