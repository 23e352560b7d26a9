#pragma once

#include <future>

#include "base/shared_mutex.h"
#include "service/api/api.h"

namespace busway::service {

/// Passes requests to the API of this process, without HTTP. It may outlive the API. Thread-safe.
class LocalTransport {
 public:
  LocalTransport(Api& api, std::string admin_key) : admin_key_(std::move(admin_key)), api_(&api) {}

  /// Throws Error if the API has gone.
  http::Response send(http::Request request, const std::string& tenant) {
    request.headers.emplace_back("Authorization", "Bearer " + admin_key_);
    if (!tenant.empty()) request.headers.emplace_back("X-Olivares-Tenant", tenant);
    auto promise = std::make_shared<std::promise<http::Response>>();
    std::future<http::Response> response = promise->get_future();
    if (const ReaderLock lock(mutex_); api_ != nullptr) {
      api_->handle(std::move(request),
                   [promise](http::Response given) { promise->set_value(std::move(given)); });
    }
    promise.reset();
    try {
      return response.get();
    } catch (const std::future_error&) {
      fail(ErrorCode::closed, "the service has stopped");
    }
  }

  /// Call before the API is destroyed.
  void close() {
    const WriterLock lock(mutex_);
    api_ = nullptr;
  }

 private:
  const std::string admin_key_;
  SharedMutex mutex_;
  Api* api_ GUARDED_BY(mutex_);
};

}  // namespace busway::service
