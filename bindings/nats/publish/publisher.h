#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <memory>
#include <span>

#include "base/mutex.h"
#include "bindings/nats/namespace/namespace_client.h"
#include "bindings/nats/publish/channel_counter.h"
#include "bindings/nats/publish/outgoing_frame_set.h"
#include "bindings/nats/publish/stream_capacity.h"
#include "bus/delivery/admission.h"
#include "bus/delivery/async_failures.h"
#include "bus/delivery/subscriber.h"
#include "jetstream/publish_window.h"

namespace busway::nats {

/// Packs events into frame sets, and sends them. A frame set is sent at once when nothing is in
/// flight, and collects more events only while something is. So batching needs no timer and adds no
/// latency. Thread-safe.
class Publisher {
 public:
  struct Callbacks {
    /// Asks for a call to `update_capacity` soon.
    std::function<void()> request_capacity_update;
    /// Returns this bus's running members of a consumer group.
    std::function<std::vector<std::shared_ptr<Subscriber>>(const std::string&)> members_of;
  };

  Publisher(NamespaceClient& client, Callbacks callbacks);

  /// Throws PublishError.
  void send(std::span<const Event> events, bool confirm, const std::stop_token& stop);
  /// As Binding::send_with_callback.
  void send_with_callback(const Event& event, const PublishCallback& done,
                          const std::stop_token& stop);
  /// Throws Error if the event is too large for the server.
  void check_size(const Event& event) const;
  void flush(const std::stop_token& stop);
  /// Waits until every event accepted so far is stored or has failed. Returns false on a timeout or
  /// a stop request.
  bool wait_sent(const CallContext& context);

  /// Waits for capacity as `send` does, and stores a message without framing it. Throws Error.
  void send_raw(const jetstream::Outgoing& message);

  /// From now on, only the handlers of this bus may publish.
  void refuse_others();
  /// Gives up on unfinished events. Returns the number of failed events that were not reported to
  /// any caller.
  std::uint64_t close();

  /// Resends frames and enforces deadlines. Call it several times a second.
  void tick();

  /// The highest sequence that this publisher has stored.
  [[nodiscard]] std::uint64_t last_sequence() const;

  /// What the stream maintainer takes from the publisher before it reads the state of the stream.
  struct Demand {
    /// The total size of all messages that are stored or have failed.
    std::uint64_t settled_bytes;
    /// The largest message that has found the stream full since the last call.
    std::uint64_t blocked_bytes;
  };
  Demand take_demand();
  /// `slowest_group` is the consumer group whose backlog prevents trimming, if there is one.
  void update_capacity(const Demand& demand, const jetstream::StreamInfo& stream,
                       std::string slowest_group);

 private:
  using FrameSetPointer = std::shared_ptr<OutgoingFrameSet>;
  /// Consecutive events of one call to `send`, whose outcome the caller waits for.
  struct AwaitedEvents {
    FrameSetPointer frame_set;
    OutgoingFrameSet::Run run;
  };

  [[nodiscard]] bool fits_buffer(std::size_t bytes) const REQUIRES(mutex_);
  [[nodiscard]] bool has_capacity(std::size_t bytes) const REQUIRES(mutex_);
  void wait_for_capacity(MutexLock& lock, std::size_t bytes, const std::stop_token& stop)
      REQUIRES(mutex_);
  void wait_for_trimming(MutexLock& lock, std::size_t bytes, const CallContext& context)
      REQUIRES(mutex_);
  const FrameSetPointer& append(const Event& event, std::size_t frame_bytes, std::size_t link_bytes)
      REQUIRES(mutex_);
  static std::vector<PublishFailure> await(MutexLock& lock, std::span<const AwaitedEvents> awaited,
                                           std::span<const Event> events,
                                           const std::stop_token& stop);

  [[nodiscard]] bool may_send() const REQUIRES(mutex_);
  /// Releases the lock while it sends.
  void send_ready() REQUIRES(mutex_);
  void transmit(const FrameSetPointer& frame_set);
  void finish_frame(OutgoingFrameSet& frame_set, std::size_t frame,
                    const jetstream::PublishResult& result);
  void record_result(OutgoingFrameSet& frame_set, std::size_t frame,
                     const jetstream::PublishResult& result) REQUIRES(mutex_);
  void fail_unsent(Deadline due, ErrorCode code, const std::string& reason) REQUIRES(mutex_);

  NamespaceClient& client_;
  const BusOptions& options_;
  const Callbacks callbacks_;
  const std::string id_;

  mutable Mutex mutex_;
  std::condition_variable progress_;
  Admission admission_ GUARDED_BY(mutex_) = Admission::everyone;
  /// In order, starting with the oldest that is not done. The last `unsent_` have not been sent.
  std::deque<FrameSetPointer> frame_sets_ GUARDED_BY(mutex_);
  std::size_t unsent_ GUARDED_BY(mutex_) = 0;
  std::uint64_t last_frame_set_ GUARDED_BY(mutex_) = 0;
  std::size_t buffered_bytes_ GUARDED_BY(mutex_) = 0;
  std::size_t bytes_in_flight_ GUARDED_BY(mutex_) = 0;
  /// A little more than the average frame of the last set that was sent.
  std::size_t expected_frame_bytes_ GUARDED_BY(mutex_) = 0;
  bool sending_ GUARDED_BY(mutex_) = false;
  std::uint64_t last_sequence_ GUARDED_BY(mutex_) = 0;
  ChannelCounter channel_counter_ GUARDED_BY(mutex_);
  StreamCapacity capacity_ GUARDED_BY(mutex_);
  std::uint64_t blocked_bytes_ GUARDED_BY(mutex_) = 0;
  std::string slowest_group_ GUARDED_BY(mutex_);
  AsyncFailures failures_ GUARDED_BY(mutex_);
  jetstream::PublishWindow window_;
};

}  // namespace busway::nats
