#pragma once

#include <memory>
#include <string>
#include <vector>

#include <busway/handler.h>
#include <busway/options.h>

#include "bus/delivery/assignment.h"

namespace busway {

/// How the generated name of a subscriber without a consumer group begins.
inline constexpr std::string_view unnamed_prefix = "unnamed-";

/// A checked request to subscribe.
struct SubscriberConfig {
  /// Throws Error when the options or handlers make no sense. Only the service's log has durable
  /// channels.
  static SubscriberConfig make(SubscribeOptions options, std::vector<Handler> handlers,
                               std::shared_ptr<const BusOptions> bus, bool may_be_durable = false);

  SubscribeOptions options;
  std::vector<Handler> handlers;
  std::shared_ptr<const BusOptions> bus;
  /// The name of the consumer group, or a generated one.
  std::string name;
  /// Every pattern that some handler takes, sorted, none covered by another.
  std::vector<std::string> channels;

  [[nodiscard]] bool named() const { return !options.name.empty(); }
  [[nodiscard]] MemberProfile profile() const;
};

/// Throws unless a new member agrees with the settings of its consumer group.
void check_members_agree(const SubscriberConfig& joining, std::string_view tenant, bool exclusive);

}  // namespace busway
