#pragma once

#include <map>
#include <string>

#include "base/clock.h"
#include "bindings/nats/consume/received_frame.h"

namespace busway::nats {

/// Keeps time for the channels that a group is owed and that none of its running members lists.
/// Their frames go back to the server, until they have waited so long that they become dead
/// letters.
class UnclaimedChannels {
 public:
  explicit UnclaimedChannels(std::chrono::milliseconds timeout) : timeout_(timeout) {}

  /// How long the server should keep the frame before it delivers it again. Empty when the frame
  /// has waited for the whole timeout.
  std::optional<std::chrono::milliseconds> delay_for(const ReceivedFrame& received);
  /// A member lists the channel, so its time starts again.
  void note_claimed(const std::string& channel) {
    if (!channels_.empty()) channels_.erase(channel);
  }

 private:
  struct Channel {
    Clock::time_point since = Clock::now();
    Clock::time_point last_seen = since;
    /// How many frames have gone back at least once.
    std::int64_t frames = 0;
  };

  const std::chrono::milliseconds timeout_;
  std::map<std::string, Channel> channels_;
  Clock::time_point swept_at_;
};

}  // namespace busway::nats
