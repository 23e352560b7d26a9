#pragma once

#include <string_view>
#include <unordered_set>

namespace busway::nats {

/// Decides how many channels a frame set may span. Each frame lists the channels of the later
/// frames, which is worth its size only if channels recur within the frame set. So a publisher that
/// uses very many channels gets frame sets with few channels. Not thread-safe.
class ChannelCounter {
 public:
  static constexpr std::size_t widest = 1200;

  /// Call it for each new frame.
  void note(std::string_view channel) {
    if (seen_.size() <= widest) seen_.insert(std::hash<std::string_view>()(channel));
    if (seen_.size() > widest) too_many_ = true;
    if (++frames_ % frames_per_count != 0) return;
    too_many_ = seen_.size() > widest;
    seen_.clear();
  }

  [[nodiscard]] std::size_t channels_per_frame_set() const { return too_many_ ? narrow : widest; }

 private:
  static constexpr std::size_t narrow = 16;
  static constexpr std::size_t frames_per_count = 8192;

  std::unordered_set<std::size_t> seen_;
  std::size_t frames_ = 0;
  bool too_many_ = false;
};

}  // namespace busway::nats
