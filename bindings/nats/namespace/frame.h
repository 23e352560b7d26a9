#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <busway/event.h>

#include "base/storage_codec.h"
#include "jetstream/message.h"

namespace busway::nats {

/// Marks a message as a frame, and holds its number of events.
inline constexpr const char* events_header = "Busway-Events";
/// On a redriven message, this names the only consumer that should handle it.
inline constexpr const char* recipient_header = "Busway-For";

/// Builds one busway.v1.Frame.
class FrameWriter {
 public:
  explicit FrameWriter(std::string_view channel, std::size_t expected_bytes = 0);

  void add(const Event& event, std::uint32_t position);
  /// Makes this frame a part of a frame set. Call it after the last `add`. `links` holds what
  /// `link_to` appended for each later frame of the set.
  void join_group(std::string_view publisher, std::uint64_t frame_set, std::string_view links,
                  bool alone = false);
  /// Appends the field with which earlier frames of the set refer to this frame's channel.
  void link_to(std::string& links) const;

  /// The frame as it is to be stored on the subject. The result lives as long as the writer. Throws
  /// MissingKey.
  std::string_view encode(const StorageCodec& codec, std::string_view subject);

  [[nodiscard]] const std::string& channel() const { return channel_; }
  [[nodiscard]] std::string_view bytes() const { return bytes_; }
  [[nodiscard]] std::span<const std::uint32_t> positions() const { return positions_; }
  [[nodiscard]] jetstream::Headers headers() const;

 private:
  std::string channel_;
  std::string bytes_;
  std::optional<std::string> encoded_;
  std::vector<std::uint32_t> positions_;
};

/// A decoded frame. It borrows the bytes that it was read from.
struct FrameContent {
  std::vector<Event> events;
  /// Empty for a redrive.
  std::string_view publisher{};
  /// The number of the frame set, which the wire format calls `group`.
  std::uint64_t group = 0;
  /// Each event's index in the frame set. Empty if the set has only this frame.
  std::vector<std::uint32_t> positions{};
  /// The channels of the later frames of the set.
  std::vector<std::string_view> channels_after{};
};

/// Throws Error unless the bytes are a frame of a known format.
FrameContent read_frame(std::string_view bytes);

}  // namespace busway::nats
