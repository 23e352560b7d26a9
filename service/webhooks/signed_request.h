#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "service/config/config_snapshot.h"
#include "service/webhooks/sender.h"

// Builds and signs the HTTP request of a webhook.
namespace busway::service {

/// Identifies a delivery. It stays the same across retries, and differs for each replay.
struct DeliveryId {
  static std::optional<DeliveryId> parse(std::string_view text);
  [[nodiscard]] std::string to_string() const;

  std::string subscription;
  std::uint64_t seq;
  std::uint32_t replay;
};

/// Appends the event in the subscription's format. Throws Error.
void append_delivery_body(std::string& out, const Webhook& webhook, const Entry& entry);

/// Builds the request for one attempt, signed with the current time. The subscription's signing
/// secret must be known. Throws Error.
WebhookRequest make_signed_request(const Tenant& tenant, const Webhook& webhook, const Entry& entry,
                                   std::uint32_t replay);

/// Whether a subscription may set the header.
bool is_settable_header(std::string_view name);

}  // namespace busway::service
