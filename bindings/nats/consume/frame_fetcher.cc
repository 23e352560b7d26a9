#include "bindings/nats/consume/frame_fetcher.h"

#include <cmath>

namespace busway::nats {

using namespace std::chrono_literals;

void FrameFetcher::resume(const jetstream::Api& api) {
  if (const auto consumer = membership_.find_consumer(api)) puller_.resume_in_order(*consumer);
  reviewed_at_ = Clock::now();
}

void FrameFetcher::request(std::size_t events) {
  constexpr std::size_t most_frames_per_pull = 1024;
  constexpr double most_bytes_per_pull = 8 * mebibyte;
  const std::size_t missing = events - std::min(events, assembler_.events());
  auto frames = static_cast<std::size_t>(std::ceil(double(missing) / events_per_frame_));
  // The server limits the bytes of a pull too, but it sees only their compressed size.
  frames = std::min(frames, 1 + std::size_t(most_bytes_per_pull / bytes_per_frame_));
  if (!assembler_.has_ready()) frames = std::max(frames, assembler_.awaited());
  if (frames == 0 && puller_.resuming()) frames = 1;
  if (frames > 0) puller_.want(std::min(frames, most_frames_per_pull));
}

void FrameFetcher::receive(FeedSignal& signal, Deadline deadline) {
  if (is_incomplete()) {
    review_missing_frames();
    deadline =
        std::min(deadline, assembler_.has_ready() ? deadline_after(1ms) : deadline_after(10ms));
  }
  auto delivered =
      signal.wait_for_delivery(deadline == Deadline() ? 0ms : std::max(time_until(deadline), 0ms));
  for (; delivered; delivered = puller_.next(0ms)) {
    membership_.note_delivered(delivered->stamp);
    awaits_redelivery_ =
        (awaits_redelivery_ && assembler_.awaited() > 0) || delivered->deliveries > 1;
    ReceivedFrame received(*std::move(delivered), client_.layout(), client_.options(),
                           client_.codec());
    const double events = double(std::max<std::size_t>(received.content.events.size(), 1));
    events_per_frame_ += (events - events_per_frame_) / (events > events_per_frame_ ? 2 : 8);
    bytes_per_frame_ = std::max(double(received.bytes() + 1), bytes_per_frame_ * 7 / 8);
    assembler_.add(std::move(received));
  }
}

// A frame set is given out incomplete only when the server says that it has nothing more to
// deliver. The rest of a redelivered set may have been acknowledged, so that is asked sooner.
void FrameFetcher::review_missing_frames() {
  if (Clock::now() - reviewed_at_ < 250ms) return;
  const bool has_stalled =
      assembler_.awaited() > 0 &&
      puller_.quiet_for() > (awaits_redelivery_ ? 100ms : FrameAssembler::longest_stall);
  if (!has_stalled && !puller_.resuming()) return;
  calls_.attempt(500ms, [&](const jetstream::Api& api) {
    const auto consumer = membership_.find_consumer(api);
    if (!consumer) return;
    const bool was_resuming = puller_.resuming();
    puller_.resume_in_order(*consumer);
    if (has_stalled && !was_resuming && !puller_.resuming() && consumer->undelivered == 0)
      assembler_.release_all();
  });
  reviewed_at_ = Clock::now();
}

}  // namespace busway::nats
