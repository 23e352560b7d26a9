#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <string>

#include "jetstream/api.h"

namespace busway::nats {

/// One publisher's estimate of the free space in the stream. Publishers stop before the stream's
/// limit, because at the limit the server may refuse one frame and then accept a later, smaller
/// one, which breaks the order. The last 1/32 is never used. The 1/32 before it is reserved for
/// publishes made inside handlers. Not thread-safe.
class StreamCapacity {
 public:
  enum class Fit : std::uint8_t {
    fits,
    stale,  ///< The estimate is too old to tell.
    full,
    never,  ///< The message would not even fit an empty stream.
  };

  /// `settled_before` is settled() from before the stream was read.
  void update(std::uint64_t settled_before, const jetstream::StreamInfo& stream) {
    max_bytes_ = stream.max_bytes.value_or(std::numeric_limits<std::uint64_t>::max() / 2);
    used_ = stream.bytes;
    counted_ = settled_before;
  }

  [[nodiscard]] Fit check(std::uint64_t bytes, bool with_reserve) const {
    if (bytes > max_bytes_ - max_bytes_ / 16) return Fit::never;
    const std::uint64_t limit = max_bytes_ - max_bytes_ / (with_reserve ? 32 : 16);
    if (used_ + uncounted() + bytes > limit) return Fit::full;
    return uncounted() > credit() ? Fit::stale : Fit::fits;
  }

  /// Counts bytes that are about to be sent.
  void accept(std::uint64_t bytes) { accepted_ += bytes; }
  /// Counts accepted bytes that have been stored or have failed.
  void settle(std::uint64_t bytes) { settled_ += bytes; }
  [[nodiscard]] std::uint64_t settled() const { return settled_; }
  [[nodiscard]] std::uint64_t max_bytes() const { return max_bytes_; }

  /// Whether to read the stream again now, so that the credit does not run out.
  [[nodiscard]] bool wants_update() const { return settled_ - counted_ > credit() / 4; }

 private:
  [[nodiscard]] std::uint64_t uncounted() const { return accepted_ - counted_; }
  /// How much this publisher may add before it must read the stream again. It is small, because
  /// every other publisher may add as much.
  [[nodiscard]] std::uint64_t credit() const {
    return std::min<std::uint64_t>(max_bytes_ / 64, std::uint64_t{32} * 1024 * 1024);
  }

  std::uint64_t max_bytes_ = 0;
  std::uint64_t used_ = 0;
  std::uint64_t accepted_ = 0;
  std::uint64_t settled_ = 0;
  /// How much of `accepted_` is part of `used_`.
  std::uint64_t counted_ = 0;
};

}  // namespace busway::nats
