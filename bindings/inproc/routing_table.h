#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "bindings/inproc/consumer_group.h"
#include "bus/event/channel_map.h"

namespace busway::inproc {

/// The groups that take a channel. Channels that go to the same groups share one.
struct FanOut {
  FanOut(std::vector<ConsumerGroup*> takers, BlockPool& pool);

  /// Its events since the router's burst began, written once for all the groups.
  EventQueue burst;
  std::vector<ConsumerGroup*> groups;
  /// False when some group takes only one tenant's events.
  bool takes_every_tenant;
};

/// The consumer groups of a bus, and a cache of which of them take each channel. The router's lock
/// guards it.
class RoutingTable {
 public:
  explicit RoutingTable(BlockPool& pool) : pool_(pool) {}

  /// Null when the cache does not have the channel.
  [[gnu::always_inline]] FanOut* find(std::string_view channel) {
    if (only_fan_out_ != nullptr) return only_fan_out_;
    if (last_ == nullptr || !same_bytes(last_->first, channel)) {
      const auto found = channels_.find(channel);
      if (found == channels_.end()) return nullptr;
      last_ = &*found;
    }
    return last_->second;
  }
  /// Adds the channel to the cache if need be, which may clear it.
  FanOut& look_up(std::string_view channel);
  /// Call when a group or its channels have changed. Every FanOut becomes invalid.
  void clear_cache();

  /// By name.
  std::map<std::string, std::shared_ptr<ConsumerGroup>, std::less<>> groups;

 private:
  /// Set while every group takes every channel.
  FanOut* only_fan_out_ = nullptr;
  const ChannelMap<FanOut*>::value_type* last_ = nullptr;
  ChannelMap<FanOut*> channels_;
  std::map<std::vector<ConsumerGroup*>, FanOut> fan_outs_;
  BlockPool& pool_;
};

}  // namespace busway::inproc
