#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/text.h"
#include "http/refusal.h"

namespace busway::http {

using Headers = std::vector<std::pair<std::string, std::string>>;

struct Request {
  std::string method;
  /// The path and the query, as they were sent.
  std::string target;
  Headers headers{};
  std::string body{};

  /// The value of the first header with this name, or an empty text if there is none.
  [[nodiscard]] std::string_view header(std::string_view name) const {
    for (const auto& [key, value] : headers) {
      if (equal_ignoring_case(key, name)) return value;
    }
    return {};
  }
};

/// A response body that is streamed in parts for as long as the connection is open.
class Feed {
 public:
  /// Takes the next part, or std::nullopt to end the body. Call it once, from any thread. It may
  /// wait for the server's thread, so the caller must hold no lock that `next` or `cancel` needs.
  using Send = std::function<void(std::optional<std::string>)>;

  virtual ~Feed() = default;
  /// Asks for the next part, once the previous one has been written. It must not block.
  virtual void next(Send send) = 0;
  /// Called when the connection has closed. The feed must destroy any `Send` that it holds.
  virtual void cancel() = 0;
};

struct Response {
  int status = 200;
  std::string body{};
  std::string_view content_type = "application/json";
  Headers headers{};
  std::shared_ptr<Feed> feed{};
  /// If this is set and the client has closed its connection by the time that the response is
  /// ready, the server calls it instead of sending. It must not block.
  std::function<void()> if_client_has_left{};
};

/// Makes a response with the body {"error":{"code":…,"message":…}}, plus the details that are set
/// and the headers that the status requires.
Response error_response(int status, std::string_view message, const ErrorDetails& details = {});

/// Throws a Refusal with the response's error unless its status is 2xx. The code is `invalid`,
/// `too_large`, `not_found` or `conflict` if the same request would be refused again, and otherwise
/// `unavailable`.
void require_success(const Response& response);

}  // namespace busway::http
