#include "bindings/nats/consume/unclaimed_channels.h"

#include "base/jitter.h"

namespace busway::nats {

using namespace std::chrono_literals;

std::optional<std::chrono::milliseconds> UnclaimedChannels::delay_for(
    const ReceivedFrame& received) {
  using std::chrono::milliseconds;
  const auto now = Clock::now();
  // Frames return within seconds, so a longer pause means that the channel has none left.
  if (now - swept_at_ > 10s) {
    swept_at_ = now;
    std::erase_if(channels_,
                  [&](const auto& entry) { return now - entry.second.last_seen > 1min; });
  }
  Channel& channel = channels_[received.channel];
  channel.last_seen = now;
  if (received.delivered.deliveries == 1) ++channel.frames;
  const milliseconds age =
      Time::now().to_chrono<milliseconds>() - received.stamp().time.to_chrono<milliseconds>();
  if (std::min(age, std::chrono::floor<milliseconds>(now - channel.since)) > timeout_) return {};
  // The server redelivers before it delivers anything new, so the more frames, the longer each
  // waits.
  const auto returns = static_cast<std::int64_t>(received.delivered.deliveries);
  return jittered(std::min(20ms * returns, 2000ms) + std::min(10ms * channel.frames, 18'000ms), 0.5,
                  1);
}

}  // namespace busway::nats
