#include <busway/receipt.h>

#include "base/fail.h"
#include "bus/cloudevents/codec.h"
#include "bus/encoding/json_envelope.h"
#include "client/service_client.h"

namespace busway {
namespace {

std::string as_json_lines(std::span<const Event> events) {
  std::string lines;
  for (const Event& event : events) {
    // A CloudEvent is sent as one, so that the service identifies it by its source and id.
    if (event.origin() == Origin::envelope) {
      append_json_envelope(lines, event);
    } else {
      cloudevents::append_structured(lines, event, cloudevents::Dialect::standard);
    }
    lines += '\n';
  }
  return lines;
}

// Whether the refusal is about the key or the URL, rather than about the events or their tenant.
bool is_about_configuration(const http::Refusal& refusal) {
  return (refusal.status() == 403 || refusal.status() == 404) && refusal.details().event == 0 &&
         refusal.details().unknown_tenant.empty();
}

}  // namespace

Intake http_intake(std::string url, std::string key, std::string ca_file) {
  const auto service = std::make_shared<client::ServiceClient>(http::ClientSettings{
      std::move(url), std::move(key), {}, std::move(ca_file), std::chrono::seconds(30)});
  return [service](std::span<const Event> events) -> std::vector<Receipt> {
    if (events.empty()) return {};
    service->set_tenant(events.front().tenant());
    try {
      return service->publish(as_json_lines(events));
    } catch (const http::Refusal& refusal) {
      if (!is_about_configuration(refusal)) throw;
      // Someone can correct the configuration, so the caller should keep the events and retry.
      fail(ErrorCode::unavailable, "POST {}/v1/events: {}", printable(service->url()),
           refusal.what());
    }
  };
}

}  // namespace busway
