#pragma once

#include "service/api/call.h"
#include "service/webhooks/signed_request.h"

namespace busway::service {

/// The API's Delivery object.
inline json::object describe_delivery(const std::string& subscription, std::string_view status,
                                      const stored::Delivery& delivery) {
  return {{"id", DeliveryId{subscription, delivery.seq(), delivery.replay()}.to_string()},
          {"subscription", subscription},
          {"event_id", delivery.event_id()},
          {"event_type", delivery.event_type()},
          {"event_seq", delivery.seq()},
          {"status", status},
          {"attempts", delivery.attempts()},
          {"last_status", delivery.status()},
          {"last_error", delivery.error()},
          {"first_failure_at", time_json(delivery.first_failure())},
          {"last_attempt_at", time_json(delivery.last_attempt())},
          {"next_attempt_at", time_json(status == "queued" ? delivery.next_attempt() : 0)}};
}

/// The API's names for the values of DeliveryState, and then for a success.
inline constexpr std::array<std::string_view, 4> status_names{"queued", "dead", "denied",
                                                              "delivered"};

}  // namespace busway::service
