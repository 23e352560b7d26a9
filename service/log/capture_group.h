#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include <busway/admin.h>
#include <busway/bus.h>

#include "bus/delivery/service_hooks.h"
#include "service/store/store.h"

namespace busway::service {

/// This node's part in the consumer group that captures, whose channels can change without a break
/// in its order. One thread at a time may use it. Every call throws Error.
class CaptureGroup {
 public:
  using Channels = std::vector<std::string>;
  using BatchHandler = std::function<void(std::span<const Event>, const Delivery&)>;
  /// Reads the configuration again, and returns the channels that it needs, sorted.
  using FindNeeded = std::function<Channels()>;

  virtual ~CaptureGroup() = default;

  /// Returns once the group is owed the events of these channels. They must be needed already.
  virtual void include(const Channels& channels) = 0;
  /// Adds the channels that are needed. Drops those that are not, once their events are handled.
  /// `probably_needed` may be out of date, and serves only to tell whether there is work to do.
  virtual void reconcile(const Channels& probably_needed) = 0;
  virtual void leave(std::chrono::milliseconds timeout) = 0;

 protected:
  static SubscribeOptions member_options(Channels channels);
  static bool cover(const Channels& held, const Channels& wanted);
};

std::unique_ptr<CaptureGroup> capture_group_in_process(Bus& bus, CaptureGroup::BatchHandler handler,
                                                       CaptureGroup::FindNeeded find_needed);
std::unique_ptr<CaptureGroup> capture_group_on_jetstream(Bus& bus, Admin& admin,
                                                         KeyValueStore& progress_store,
                                                         CaptureGroup::BatchHandler handler,
                                                         CaptureGroup::FindNeeded find_needed);

}  // namespace busway::service
