#include "jetstream/provision.h"

#include "base/fail.h"
#include "base/text.h"

namespace busway::jetstream {
namespace {

using namespace std::chrono_literals;

constexpr std::uint64_t smallest_stream = std::uint64_t{512} * 1024;

// Changes the request after a refusal, or throws when nothing can be done.
void adjust_after_refusal(const Api& api, StreamRequest& request, const ApiError& error) {
  StreamConfig& config = request.config;
  if (error.api_code() == replicas_need_cluster && !request.replicas_chosen) {
    config.replicas = 1;
  } else if (is_about_storage(error)) {
    if (!request.size_setting.empty()) {
      fail(ErrorCode::full, "the server has no room for a stream of {} bytes; lower {}",
           config.max_bytes, request.size_setting);
    }
    config.max_bytes /= 2;
    if (config.max_bytes < smallest_stream) {
      fail(ErrorCode::full, "the server has no room for the stream {}; raise its max_file_store",
           config.name);
    }
  } else if (error.api_code() != no_suitable_peers || !api.context().pause(250ms)) {
    const bool about_replicas =
        error.api_code() == no_suitable_peers || error.api_code() == replicas_need_cluster;
    fail(ErrorCode::unavailable, "cannot create the stream {}{}: {}", config.name,
         about_replicas ? fmt::format(" with replicas set to {}, which needs as many servers that "
                                      "are up and below their max_ha_assets",
                                      config.replicas)
                        : "",
         error.what());
  }
}

}  // namespace

// A cluster gives the same code for too little storage and for too few servers.
bool is_about_storage(const ApiError& error) {
  return error.api_code() == insufficient_storage || error.api_code() == insufficient_resources ||
         error.api_code() == stream_too_large ||
         (error.api_code() == no_suitable_peers &&
          std::string_view(error.what()).contains("storage"));
}

StreamInfo ensure_stream(const Api& api, StreamRequest request,
                         const std::function<void(std::uint64_t)>& on_created) {
  const StreamConfig& config = request.config;
  std::optional<StreamInfo> info = api.find_stream(config.name);
  const bool was_missing = !info;
  // The server reports a deleted stream as gone before it removes the directory. A stream of the
  // same name that is created too soon would lose its files.
  if (was_missing && request.existed && !api.context().pause(1s)) {
    fail(ErrorCode::unavailable, "the stream {} is gone", config.name);
  }
  while (!info) {
    try {
      api.create_stream(config);
      info = api.find_stream(config.name);
      if (!info && !api.context().pause(50ms)) {
        fail(ErrorCode::unavailable, "the stream {} did not appear", config.name);
      }
    } catch (const ApiError& error) {
      // Another process may have used the space to create this same stream.
      info = api.find_stream(config.name);
      if (!info) adjust_after_refusal(api, request, error);
    }
  }
  if (!info->has_supported_server) {
    fail(ErrorCode::conflict,
         "the server that has the stream {} must be upgraded to 2.10.27 or later", config.name);
  }
  if (info->description != config.description) {
    fail(ErrorCode::conflict, "the stream {} is described as {}, and this version needs {}",
         config.name, quote(info->description), quote(config.description));
  }
  if (!info->lossy_setting.empty() && !config.newest_only) {
    fail(ErrorCode::conflict, "the stream {} has {}, under which the server would discard events",
         config.name, info->lossy_setting);
  }
  if (!info->allows_direct_gets && api.connection().is_through_leaf()) {
    api.allow_direct_gets(config.name);
  }
  if (was_missing) on_created(info->max_bytes.value_or(0));
  return *info;
}

}  // namespace busway::jetstream
