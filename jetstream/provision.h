#pragma once

#include <functional>
#include <string_view>

#include "jetstream/api.h"

namespace busway::jetstream {

struct StreamRequest {
  StreamConfig config;
  /// The user's setting that chose the size, to name when it cannot be met. When empty, the size is
  /// halved until the server has room.
  std::string_view size_setting{};
  /// Whether the user chose the replicas. Otherwise a server without a cluster gets one.
  bool replicas_chosen = false;
  /// This process has used it before.
  bool existed = false;
};

/// Creates the stream unless it exists, safely beside others that do the same. Returns it as it is:
/// an existing one keeps its settings, except that a leaf node turns direct gets on. Throws Error
/// when that is not the kind of stream asked for. `on_created` is told the size when the stream was
/// missing.
StreamInfo ensure_stream(const Api& api, StreamRequest request,
                         const std::function<void(std::uint64_t)>& on_created);

}  // namespace busway::jetstream
