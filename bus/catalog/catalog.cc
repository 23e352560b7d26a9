#include <algorithm>

#include <busway/catalog.h>

#include "bus/catalog/declared.h"

namespace busway {

std::span<const ChannelSpec> catalog() { return declared_channels; }

const ChannelSpec* find_channel(std::string_view name) {
  const auto* found = std::ranges::find(declared_channels, name, &ChannelSpec::name);
  return found == declared_channels.end() ? nullptr : found;
}

}  // namespace busway
