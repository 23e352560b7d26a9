#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <span>

#include "bindings/nats/namespace/namespace_client.h"
#include "bindings/nats/publish/async_failures.h"
#include "bindings/nats/publish/channel_counter.h"
#include "bindings/nats/publish/outgoing_frame_set.h"
#include "bindings/nats/publish/stream_capacity.h"
#include "bus/delivery/admission.h"
#include "bus/delivery/subscriber.h"
#include "jetstream/publish_window.h"

namespace busway::nats {

/// Packs events into groups of frames. A group leaves at once when nothing is in flight, and grows
/// only while something is, so batching costs no timer and no latency. Thread-safe.
class Publisher {
 public:
  struct Hooks {
    /// Asks for `update_room` soon.
    std::function<void()> want_room_update;
    /// This bus's running members of a name.
    std::function<std::vector<std::shared_ptr<Subscriber>>(const std::string&)> members_of;
  };

  Publisher(NamespaceClient& client, Hooks hooks);

  /// Throws PublishError.
  void send(std::span<const Event> events, bool confirm, const std::stop_token& stop);
  void flush(const std::stop_token& stop);
  /// Waits until all that was accepted so far is stored or has failed.
  bool wait_sent(const CallContext& context);

  /// Waits for room as `send` does, and stores a message as it is. Throws Error.
  void send_raw(const jetstream::Outgoing& message);

  void refuse_others();
  /// Gives up on what is unfinished, and returns how many events no caller knows to have failed.
  std::uint64_t close();

  /// Call several times a second.
  void tick();

  /// The highest sequence that this publisher has stored.
  [[nodiscard]] std::uint64_t last_sequence() const;

  struct Demand {
    std::uint64_t settled_bytes;
    /// The largest message that has found the stream full since the last call.
    std::uint64_t blocked_bytes;
  };
  Demand take_demand();
  /// `behind` names the subscriber that holds back trimming, if one does.
  void update_room(const Demand& demand, const jetstream::StreamInfo& stream, std::string behind);

 private:
  using Lock = std::unique_lock<std::mutex>;
  using FrameSetPointer = std::shared_ptr<OutgoingFrameSet>;
  struct Ticket {
    FrameSetPointer group;
    OutgoingFrameSet::Run run;
  };

  [[nodiscard]] bool fits_buffer(std::size_t bytes) const;
  [[nodiscard]] bool has_room(std::size_t bytes) const;
  void wait_for_room(Lock& lock, std::size_t bytes, const std::stop_token& stop);
  void wait_for_trimming(Lock& lock, std::size_t bytes, const CallContext& context);
  const FrameSetPointer& append(const Event& event, std::size_t frame_bytes,
                                std::size_t link_bytes);
  static std::vector<PublishFailure> await(Lock& lock, std::span<const Ticket> tickets,
                                           std::span<const Event> events,
                                           const std::stop_token& stop);

  [[nodiscard]] bool may_send() const;
  void pump(Lock& lock);
  void transmit(const FrameSetPointer& group);
  void conclude(OutgoingFrameSet& group, std::size_t frame, const jetstream::PublishResult& result);
  void fail_unsent(Deadline due, ErrorCode code, const std::string& reason);

  NamespaceClient& client_;
  const BusOptions& options_;
  const Hooks hooks_;
  const std::string id_;

  mutable std::mutex mutex_;
  std::condition_variable progress_;
  Admission admission_ = Admission::everyone;
  /// Oldest first, from the oldest that is not done. The last `unsent_` have not left.
  std::deque<FrameSetPointer> groups_;
  std::size_t unsent_ = 0;
  std::uint64_t last_group_ = 0;
  std::size_t buffered_bytes_ = 0;
  std::size_t bytes_in_flight_ = 0;
  bool sending_ = false;
  std::uint64_t last_sequence_ = 0;
  ChannelCounter channel_counter_;
  StreamCapacity room_;
  std::uint64_t blocked_bytes_ = 0;
  std::string behind_;
  AsyncFailures failures_;
  jetstream::PublishWindow window_;
};

}  // namespace busway::nats
