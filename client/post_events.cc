#include "client/post_events.h"

#include <boost/json.hpp>

#include "base/fail.h"
#include "bus/cloudevents/writer.h"
#include "bus/event/event_json.h"

namespace busway {

std::vector<Receipt> http::post_events(Client& client, std::string lines) {
  const Response response = client.send(
      {"POST", "/v1/events", {{"Content-Type", "application/x-ndjson"}}, std::move(lines)});
  if (response.status != 409) require_success(response);
  std::vector<Receipt> receipts;
  try {
    boost::json::monotonic_resource memory;
    const boost::json::value body = boost::json::parse(response.body, &memory);
    for (const boost::json::value& result : body.at("results").as_array()) {
      const auto* status =
          std::ranges::find(receipt_statuses, std::string_view(result.at("status").as_string()));
      if (status == receipt_statuses.end()) throw std::out_of_range("status");
      receipts.push_back({std::string(result.at("id").as_string()),
                          result.at("seq").to_number<std::uint64_t>(),
                          static_cast<Receipt::Status>(status - receipt_statuses.begin())});
    }
  } catch (const std::exception&) {
    fail(ErrorCode::unavailable, "the answer is not that of a Busway service");
  }
  return receipts;
}

Intake http_intake(std::string url, std::string key, std::string ca_file) {
  const auto client = std::make_shared<http::Client>(http::ClientSettings{
      std::move(url), std::move(key), {}, std::move(ca_file), std::chrono::seconds(30)});
  return [client](std::span<const Event> events) -> std::vector<Receipt> {
    if (events.empty()) return {};
    std::string lines;
    for (const Event& event : events) {
      // A CloudEvent goes as one, so that the service identifies it by its source and id.
      if (event.origin() == Origin::envelope) {
        append_json_envelope(lines, event);
      } else {
        cloudevents::append_structured(lines, event, cloudevents::Dialect::standard);
      }
      lines += '\n';
    }
    client->settings.tenant = events.front().tenant();
    try {
      return http::post_events(*client, std::move(lines));
    } catch (const http::Refusal& refusal) {
      // One that is about the key or the URL, and not about the events, may be mended.
      const std::string_view message = refusal.what();
      if ((refusal.status() != 403 && refusal.status() != 404) || message.starts_with("event ") ||
          message.starts_with("there is no tenant")) {
        throw;
      }
      fail(ErrorCode::unavailable, "POST {}/v1/events: {}", printable(client->settings.url),
           message);
    }
  };
}

}  // namespace busway
