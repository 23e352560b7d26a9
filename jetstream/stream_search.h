#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "jetstream/api.h"

namespace busway::jetstream {

/// The oldest message that a consumer may not have acknowledged. The acknowledgement floor is not
/// enough, because it does not advance while no message matches the consumer's filters.
std::optional<StoredMessage> oldest_owed(const Api& api, const std::string& stream,
                                         const ConsumerInfo& consumer);

/// The first sequence stored at or after the time, or one past the last if there is none.
std::uint64_t sequence_at(const Api& api, const std::string& stream, const StreamInfo& info,
                          Time time);

}  // namespace busway::jetstream
