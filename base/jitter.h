#pragma once

#include <chrono>
#include <random>

namespace busway {

/// Multiplies the delay by a random factor between `least` and `most`.
inline std::chrono::milliseconds jittered(std::chrono::milliseconds delay, double least,
                                          double most) {
  thread_local std::minstd_rand random(std::random_device{}());
  return std::chrono::round<std::chrono::milliseconds>(
      delay * std::uniform_real_distribution(least, most)(random));
}

}  // namespace busway
