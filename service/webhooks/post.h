#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "service/config/config_snapshot.h"
#include "service/webhooks/sender.h"

// What a receiver is sent, and what its answer means.
namespace busway::service {

/// Names a delivery: the same across its retries, and another for each replay.
struct DeliveryId {
  static std::optional<DeliveryId> parse(std::string_view text);
  [[nodiscard]] std::string to_string() const;

  std::string subscription;
  std::uint64_t seq;
  std::uint32_t replay;
};

/// One attempt, signed now. The secrets must be open. Throws Error.
Post make_post(const Webhook& webhook, const Secrets& secrets, const Entry& entry,
               std::uint32_t replay);

/// Whether a subscription may set the header.
bool is_users_header(std::string_view name);

/// The wait after a delivery's `attempts`-th attempt has failed. Empty when it is to be given up.
std::optional<std::chrono::milliseconds> wait_after(
    const Outcome& outcome, std::uint32_t attempts,
    std::span<const std::chrono::milliseconds> ladder);

}  // namespace busway::service
