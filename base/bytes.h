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
  const auto same_ends = [&]<class Word>(Word) __attribute__((always_inline)) {
    const std::size_t last = size - sizeof(Word);
    return load<Word>(a.data()) == load<Word>(b.data()) &&
           load<Word>(a.data() + last) == load<Word>(b.data() + last);
  };
  if (size >= 8) return size <= 16 ? same_ends(std::uint64_t{}) : a == b;
  if (size >= 4) return same_ends(std::uint32_t{});
  return size == 0 || (same_ends(std::uint8_t{}) && a[size / 2] == b[size / 2]);
}

}  // namespace busway
