#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "service/config/config_snapshot.h"

namespace busway::service {

enum class SubscriptionState : std::uint8_t { active, paused, failing, suspended };

inline SubscriptionState state_of(const Webhook& webhook, const stored::Progress& progress) {
  using enum SubscriptionState;
  if (!webhook.enabled()) return webhook.suspension().empty() ? paused : suspended;
  return progress.endpoint().failing_since() == 0 ? active : failing;
}

inline std::string_view name_of(SubscriptionState state) {
  constexpr std::array<std::string_view, 4> names{"active", "paused", "failing", "suspended"};
  return names.at(static_cast<std::size_t>(state));
}

}  // namespace busway::service
