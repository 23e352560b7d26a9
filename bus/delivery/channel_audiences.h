#pragma once

#include <cstdint>
#include <limits>
#include <string>
#include <vector>

#include "bus/event/channel_map.h"

namespace busway {

/// Which members of a group take which channel. An *audience* is a set of members, and all channels
/// that the same members take share one. Usually there is only one. Not thread-safe.
class ChannelAudiences {
 public:
  using ChannelId = std::uint32_t;
  static constexpr std::size_t everyone = 0;

  ChannelAudiences() { set_members({}); }

  /// Each member is identified by its place in this list.
  void set_members(std::vector<std::vector<std::string>> channels_of_members);

  ChannelId id_of(std::string_view channel);
  [[nodiscard]] const std::string& name_of(ChannelId channel) const {
    return *channels_[channel].name;
  }
  /// Bounds the memory for channels. Call it only when no ID is in use.
  void forget_channels_if_many();

  std::size_t of(ChannelId channel) {
    const std::size_t known = channels_[channel].audience;
    return known != unknown ? known : look_up(channel);
  }
  [[nodiscard]] bool includes(std::size_t audience, std::size_t member) const {
    return audiences_[audience][member];
  }
  /// Whether the group has members, and none of them takes the channel.
  bool is_unclaimed(ChannelId channel) { return of(channel) == nobody_; }

 private:
  static constexpr std::size_t unknown = std::numeric_limits<std::size_t>::max();
  struct Channel {
    const std::string* name;
    std::size_t audience = unknown;
  };

  std::size_t look_up(ChannelId channel);

  std::vector<std::vector<std::string>> members_;
  ChannelMap<ChannelId> ids_;
  std::vector<Channel> channels_;
  std::vector<std::vector<bool>> audiences_;
  std::size_t nobody_ = unknown;
};

}  // namespace busway
