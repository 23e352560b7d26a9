#pragma once

#include <functional>
#include <optional>
#include <string_view>

#include <busway/event.h>

namespace busway {

/// What a hook returns to learn how the call ended, or null. It is called once, with the reason if
/// the call failed.
using HookEnd = std::move_only_function<void(std::optional<std::string_view> failure)>;

/// Functions that the bus calls around its work, for tracing. Many threads call them at once. They
/// must not call the bus. An exception from one is logged, and does not affect the event.
struct Hooks {
  /// Called for each event that is published or scheduled. The event is sent with `metadata`, which
  /// the hook may change. The end is called on the same thread, as the publishing call returns.
  std::function<HookEnd(const Event& event, TextMap& metadata)> on_publish{};
  /// Called before each attempt to handle an event, on the handler's thread. `group` is empty for a
  /// subscriber that has none. The end is called on the same thread, except for a handler made by
  /// `on_async`, whose attempt ends when its completion is settled.
  std::function<HookEnd(const Event& event, std::string_view group, int attempt)> on_handle{};
};

}  // namespace busway
