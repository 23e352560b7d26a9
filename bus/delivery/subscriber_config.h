#pragma once

#include <memory>
#include <string>
#include <vector>

#include <busway/handler.h>
#include <busway/options.h>

namespace busway {

/// How the names that are made up for unnamed subscribers begin.
inline constexpr std::string_view unnamed_prefix = "unnamed-";

/// A checked request to subscribe.
struct SubscriberConfig {
  /// Throws Error when the options or handlers make no sense.
  static SubscriberConfig make(SubscribeOptions options, std::vector<Handler> handlers,
                               std::shared_ptr<const BusOptions> bus);

  SubscribeOptions options;
  std::vector<Handler> handlers;
  std::shared_ptr<const BusOptions> bus;
  /// Made up when the options give none.
  std::string name;
  /// Every pattern that some handler takes, sorted, none covered by another.
  std::vector<std::string> channels;

  [[nodiscard]] bool named() const { return !options.name.empty(); }
};

/// Throws unless a new member agrees with those that its name has.
void check_members_agree(const SubscriberConfig& joining, std::string_view tenant, bool exclusive);

}  // namespace busway
