#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string_view>

// Inline copying and comparison. Most strings in an event are a few bytes long, and for those a
// call to the C library costs more than the work itself.
namespace busway {

template <class Word>
[[gnu::always_inline]] inline Word load(const char* bytes) {
  Word word;
  std::memcpy(&word, bytes, sizeof word);
  return word;
}

[[gnu::always_inline]] inline void copy_bytes(std::string_view from, char* to) {
  const std::size_t size = from.size();
  const auto both_ends = [&](std::size_t bytes) __attribute__((always_inline)) {
    std::memcpy(to, from.data(), bytes);
    std::memcpy(to + size - bytes, from.data() + size - bytes, bytes);
  };
  if (size < 8) {
    if (size >= 4) {
      both_ends(4);
    } else if (size > 0) {
      both_ends(1);
      to[size / 2] = from[size / 2];
    }
  } else if (size <= 16) {
    both_ends(8);
  } else {
    std::memcpy(to, from.data(), size);
  }
}

[[gnu::always_inline]] inline bool same_bytes(std::string_view a, std::string_view b) {
  const std::size_t size = a.size();
  if (size != b.size()) return false;
  if (size < 8 || size > 16) return a == b;
  const auto same_at = [&](std::size_t i) {
    return load<std::uint64_t>(a.data() + i) == load<std::uint64_t>(b.data() + i);
  };
  return same_at(0) && same_at(size - 8);
}

}  // namespace busway
