#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>

#include "base/bytes.h"

namespace busway {

/// An inline hash. The standard hash and comparison are library calls, which cost more than the
/// rest of a lookup.
struct ChannelHash {
  using is_transparent = void;

  [[gnu::always_inline]] std::size_t operator()(std::string_view name) const {
    std::uint64_t hash = name.size();
    const auto mix = [&](std::uint64_t word) {
      hash = (hash ^ word) * 0x9E3779B97F4A7C15U;
      hash ^= hash >> 32U;
    };
    if (name.size() < 8) {
      for (const char c : name) hash = hash << 8U | static_cast<std::uint8_t>(c);
      mix(0);
      return hash;
    }
    for (std::size_t i = 0; i + 8 < name.size(); i += 8) mix(load<std::uint64_t>(name.data() + i));
    mix(load<std::uint64_t>(name.data() + name.size() - 8));
    return hash;
  }
};

struct SameChannel {
  using is_transparent = void;

  [[gnu::always_inline]] bool operator()(std::string_view a, std::string_view b) const {
    return same_bytes(a, b);
  }
};

/// A map from channel names, for lookups that happen once for every event.
template <class Value>
using ChannelMap = std::unordered_map<std::string, Value, ChannelHash, SameChannel>;

}  // namespace busway
