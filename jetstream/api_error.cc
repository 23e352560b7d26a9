#include "jetstream/api_error.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/text.h"

namespace busway::jetstream {

ApiError::ApiError(int api_code, const std::string& description)
    : Error(api_code == message_too_large ? ErrorCode::too_large : ErrorCode::unavailable,
            fmt::format("JetStream says: {} (error {})", printable(description), api_code)),
      api_code_(api_code) {}

bool ApiError::is_temporary() const {
  return std::ranges::count(
             std::array{cluster_incomplete, cluster_not_available, not_cluster_leader,
                        stream_offline, consumer_offline, duplicate_in_flight, too_many_requests},
             api_code_) > 0;
}

}  // namespace busway::jetstream
