#include "jetstream/api_request.h"

namespace busway::jetstream {

json::value call(const Api& api, const std::string& route, const json::object& request) {
  const std::string body = request.empty() ? "" : json::serialize(request);
  return request_with_retries(api, {api.connection().api_subject(route), body},
                              [](const Message& answer) { return read_answer(answer.data()); });
}

json::value ask_leader(const Api& api, const std::string& route) {
  return request_with_retries(
      api, {api.connection().api_subject(route)},
      [](const Message& answer) { return require_leader(read_answer(answer.data())); });
}

// During an election, a server that is not up to date may still answer.
json::value require_leader(json::value answer) {
  if (at(answer, "/cluster").is_object() && text_at(answer, "/cluster/leader").empty()) {
    throw ApiError(cluster_not_available, "there is no leader");
  }
  return answer;
}

}  // namespace busway::jetstream
