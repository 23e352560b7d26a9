#include "bindings/inproc/routing_table.h"

#include <algorithm>

#include "base/pattern.h"

namespace busway::inproc {

FanOut::FanOut(std::vector<ConsumerGroup*> takers, BlockPool& pool)
    : burst(pool),
      groups(std::move(takers)),
      takes_every_tenant(std::ranges::all_of(
          groups, [](const ConsumerGroup* group) { return group->tenant.empty(); })) {}

FanOut& RoutingTable::look_up(std::string_view channel) {
  constexpr std::size_t most_channels_cached = 65'536;
  if (FanOut* known = find(channel)) return *known;
  if (channels_.size() >= most_channels_cached) clear_cache();
  std::vector<ConsumerGroup*> takers;
  bool all_take_all = true;
  for (const auto& [name, group] : groups) {
    if (matches_any(group->channels, channel)) takers.push_back(group.get());
    all_take_all = all_take_all && std::ranges::count(group->channels, ">") > 0;
  }
  FanOut& fan_out = fan_outs_.try_emplace(takers, takers, pool_).first->second;
  last_ = &*channels_.emplace(channel, &fan_out).first;
  if (all_take_all) only_fan_out_ = &fan_out;
  return fan_out;
}

void RoutingTable::clear_cache() {
  only_fan_out_ = nullptr;
  last_ = nullptr;
  channels_.clear();
  fan_outs_.clear();
}

}  // namespace busway::inproc
