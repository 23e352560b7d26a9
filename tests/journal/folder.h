#pragma once

#include <busway/admin.h>

#include "tests/common/keyed_events.h"

namespace busway::test {

/// A test of a bus in a folder of its own. Each `open` is another run of a program.
struct InFolder : World {
  InFolder() : World(Binding::file) {}

  [[nodiscard]] std::string folder() const {
    return address().substr(std::string("file://").size());
  }
  [[nodiscard]] Admin admin() const { return Admin(address()); }

  /// Creates the group, or adds channels to it, without handling anything.
  static void join(Bus& bus, SubscribeOptions options) {
    options.stop_after = 0;
    std::ignore = bus.subscribe(std::move(options), [](const Event&) {});
  }

  /// The IDs that the subscriber gets until the bus is idle.
  static Strings drain(Bus& bus, const SubscribeOptions& options) {
    Record seen;
    const Subscription subscription = bus.subscribe(options, seen.ids());
    bus.wait_idle();
    return seen.entries();
  }
};

}  // namespace busway::test
