#pragma once

#include <algorithm>
#include <optional>
#include <string>

#include "jetstream/api.h"
#include "jetstream/api_json.h"
#include "jetstream/request_retry.h"

namespace busway::jetstream {

/// Sends a request until `read` accepts an answer, and returns what `read` returns. `read` rejects
/// an answer by throwing a temporary ApiError.
template <class Read>
auto request_with_retries(const Api& api, const Outgoing& request, Read read) {
  std::optional<decltype(read(std::declval<const Message&>()))> result;
  for (RequestRetry retry(api.connection(), api.context_for_call());; retry.prepare_next_try()) {
    const Reply reply = api.connection().request(request, retry.timeout());
    if (reply.message && retry.accept([&] { result.emplace(read(*reply.message)); })) {
      return *std::move(result);
    }
  }
}

/// Sends a request to a route of the API, such as "STREAM.INFO.orders", and returns the answer.
json::value call(const Api& api, const std::string& route, const json::object& request = {});

/// Like `call`, but it retries while the stream or consumer has no leader.
json::value ask_leader(const Api& api, const std::string& route);

/// Throws a temporary ApiError if the answer was given while there was no leader.
json::value require_leader(json::value answer);

/// Calls the function, and returns nothing if it throws an ApiError with one of these codes.
template <class Function>
auto unless(std::initializer_list<int> codes, Function function)
    -> std::optional<decltype(function())> {
  try {
    return function();
  } catch (const ApiError& error) {
    if (std::ranges::count(codes, error.api_code()) == 0) throw;
    return {};
  }
}

}  // namespace busway::jetstream
