#pragma once

#include <cstdint>
#include <deque>
#include <queue>
#include <stop_token>
#include <vector>

#include "bindings/nats/namespace/namespace_client.h"
#include "bindings/nats/publish/publisher.h"
#include "bus/delivery/due_time.h"
#include "jetstream/batch_api.h"
#include "jetstream/header_follower.h"

namespace busway::nats {

/// Publishes the events of one stream of scheduled events when they are due, and then deletes them.
/// It keeps only each event's due time, sequence and size in memory. Not thread-safe.
///
/// An event is read only once the server's clock has certainly passed its due time. Cancelling
/// relies on that: an event that was deleted before its due time has not been read by anyone.
class DueEventPublisher {
 public:
  enum class State : std::uint8_t {
    working,
    /// The stream is gone, or has been empty for a while.
    idle,
    /// What this object remembers no longer matches the stream, so a new one must take its place.
    outdated,
  };

  /// `abort` ends the calls that wait for the server.
  DueEventPublisher(NamespaceClient& client, Publisher& publisher, jetstream::Pipeline& pipeline,
                    std::stop_token abort);

  /// Reads new headers for a moment, and publishes one batch of due events. Throws Error, after
  /// which it may be called again.
  State step();
  /// Deletes the published events whose deletion `step` has put off. Throws Error.
  State finish();

 private:
  struct Entry {
    WallTime due;
    std::uint64_t sequence;
    std::uint32_t kibibytes;

    auto operator<=>(const Entry&) const = default;
  };

  State check_stream();
  void purge_published();
  void delete_published();
  [[nodiscard]] WallTime earliest_server_time() const;
  [[nodiscard]] std::chrono::milliseconds time_to_wait() const;
  void read_headers();
  void publish_due_events();
  void publish(std::vector<Entry>& batch);
  void report_unreadable(std::uint64_t sequence, std::string_view reason);
  [[nodiscard]] jetstream::Api api() const;

  NamespaceClient& client_;
  Publisher& publisher_;
  const std::stop_token abort_;
  const jetstream::BatchApi batch_api_;
  jetstream::HeaderFollower follower_;
  /// The earliest is on top. A deque grows without copying itself.
  std::priority_queue<Entry, std::deque<Entry>, std::greater<>> waiting_;
  /// The sequences of events that are published and not yet deleted.
  std::vector<std::uint64_t> published_;
  /// The latest state of the stream, and when it arrived.
  jetstream::StreamInfo stream_;
  Clock::time_point checked_at_;
  Clock::time_point last_in_use_ = Clock::now();
  bool reported_unreadable_ = false;
};

}  // namespace busway::nats
