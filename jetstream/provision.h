#pragma once

#include <functional>
#include <string_view>

#include "jetstream/api.h"

namespace busway::jetstream {

struct StreamRequest {
  StreamConfig config;
  /// The name of the option with which the user chose the size, for the error message if the server
  /// lacks the space. If it is empty, the size is halved until it fits.
  std::string_view size_setting{};
  /// Whether the user chose the replicas. If not, a server without a cluster gets one replica.
  bool replicas_chosen = false;
  /// Whether this process has used the stream before.
  bool existed = false;
};

/// Whether the server refused a stream's size.
bool is_about_storage(const ApiError& error);

/// Creates the stream unless it exists, and returns its state. Several processes may do this at
/// once. An existing stream keeps its settings, except that direct gets are turned on for a leaf
/// node. Throws Error if it is not the kind of stream that was requested. If the stream was
/// missing, `on_created` is called with its size.
StreamInfo ensure_stream(const Api& api, StreamRequest request,
                         const std::function<void(std::uint64_t)>& on_created);

}  // namespace busway::jetstream
