#include "bus/catalog/channel_name.h"

#include <array>

#include "bus/catalog/declared.h"

namespace busway {
namespace {

// A quick test by length and first letter, which saves most other names a search of the catalog.
bool may_be_built_in(std::string_view name) {
  static constexpr auto initials_by_size = [] {
    std::array<std::uint32_t, max_channel_bytes + 1> initials{};
    for (const ChannelSpec& channel : declared_channels) {
      initials.at(channel.name.size()) |= 1U << channel.name[0] % 32U;
    }
    return initials;
  }();
  return !name.empty() && name.size() <= max_channel_bytes &&
         (initials_by_size[name.size()] >> static_cast<std::uint8_t>(name[0]) % 32U & 1U) != 0;
}

const ChannelSpec* check_unseen(std::string_view type) {
  if (const std::string_view trimmed = trim(type); may_be_built_in(trimmed)) {
    if (const ChannelSpec* channel = find_channel(type)) return channel;
    for (const ChannelSpec& channel : catalog()) {
      if (equal_ignoring_case(trimmed, channel.name)) {
        refuse("Type {} differs from the built-in channel {} only by case or space", quote(type),
               channel.name);
      }
    }
  }
  check_label("Type", type, max_channel_bytes);
  if (type.empty() || type.ends_with('.')) refuse("Type {} has an empty token", quote(type));
  for (std::string_view rest = type; !rest.empty();) {
    const std::string_view token = take_until(rest, '.');
    if (token.empty()) refuse("Type {} has an empty token", quote(type));
    if (token == "*" || token == ">") {
      refuse("Type {} has a wildcard token, which only a pattern may", quote(type));
    }
  }
  return nullptr;
}

struct CheckedName {
  std::array<char, max_channel_bytes> text;
  std::size_t size;
  const ChannelSpec* channel;
};

}  // namespace

const ChannelSpec* check_channel_name(std::string_view type) {
  // A thread usually publishes on the same channel again, so the last result is cached.
  constinit thread_local CheckedName last{};
  if (type.empty() || !same_bytes(type, {last.text.data(), last.size})) {
    last.channel = check_unseen(type);
    last.size = type.copy(last.text.data(), last.text.size());
  }
  return last.channel;
}

}  // namespace busway
