#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/text.h"

namespace busway::http {

using Headers = std::vector<std::pair<std::string, std::string>>;

struct Request {
  std::string method;
  /// The path and the query, as they were sent.
  std::string target;
  Headers headers{};
  std::string body{};

  /// Empty when absent.
  [[nodiscard]] std::string_view header(std::string_view name) const {
    for (const auto& [key, value] : headers) {
      if (equal_ignoring_case(key, name)) return value;
    }
    return {};
  }
};

/// A body that goes on for as long as the connection does.
class Feed {
 public:
  /// Takes the next part, or nothing at the end. Any thread may call it, once. It may wait for the
  /// server's thread, so the caller must hold no lock that `next` or `cancel` needs.
  using Send = std::function<void(std::optional<std::string>)>;

  virtual ~Feed() = default;
  /// Called when the last part has been written. It must not block.
  virtual void next(Send send) = 0;
  /// The connection has ended, so a `send` that it holds must go.
  virtual void cancel() = 0;
};

struct Response {
  int status = 200;
  std::string body{};
  std::string_view content_type = "application/json";
  Headers headers{};
  std::shared_ptr<Feed> feed{};
};

/// {"error":{"code","message"}}, with the headers that the status calls for.
Response error_response(int status, std::string_view message);

}  // namespace busway::http
