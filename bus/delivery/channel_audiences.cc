#include "bus/delivery/channel_audiences.h"

#include <algorithm>

#include "base/pattern.h"

namespace busway {

void ChannelAudiences::set_members(std::vector<std::vector<std::string>> channels_of_members) {
  members_ = std::move(channels_of_members);
  audiences_.assign(1, std::vector<bool>(members_.size(), true));
  nobody_ = unknown;
  for (Channel& channel : channels_) channel.audience = unknown;
}

ChannelAudiences::ChannelId ChannelAudiences::id_of(std::string_view channel) {
  if (const auto known = ids_.find(channel); known != ids_.end()) return known->second;
  const auto added = ids_.emplace(channel, static_cast<ChannelId>(channels_.size())).first;
  channels_.push_back({&added->first});
  return added->second;
}

void ChannelAudiences::forget_channels_if_many() {
  if (channels_.size() < 65'536) return;
  channels_.clear();
  ids_.clear();
}

std::size_t ChannelAudiences::look_up(ChannelId channel) {
  std::vector<bool> takers;
  takers.reserve(members_.size());
  for (const auto& patterns : members_) takers.push_back(matches_any(patterns, name_of(channel)));
  const auto audience =
      static_cast<std::size_t>(std::ranges::find(audiences_, takers) - audiences_.begin());
  if (audience == audiences_.size()) {
    if (std::ranges::count(takers, true) == 0) nobody_ = audience;
    audiences_.push_back(std::move(takers));
  }
  return channels_[channel].audience = audience;
}

}  // namespace busway
