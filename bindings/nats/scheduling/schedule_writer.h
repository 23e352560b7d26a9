#pragma once

#include <atomic>
#include <functional>
#include <span>
#include <stop_token>
#include <vector>

#include <busway/bus.h>

#include "bindings/nats/namespace/namespace_client.h"
#include "bus/delivery/due_time.h"
#include "jetstream/publish_window.h"

namespace busway::nats {

/// Stores events in the stream of scheduled events, which it creates when that is missing.
/// Thread-safe.
class ScheduleWriter {
 public:
  explicit ScheduleWriter(NamespaceClient& client);

  /// Stores a batch from the front of `events`, removes it from the span, and returns its failures.
  /// Throws Error when nothing was sent.
  std::vector<PublishFailure> store_batch(std::span<const Event>& events, const DueTime& due,
                                          const std::stop_token& stop);

  /// Call it several times a second.
  void tick() { window_.tick(); }
  /// Fails the calls that are waiting for the server.
  void close();

 private:
  struct Batch;

  void ensure_stream(const CallContext& context);
  void await(Batch& batch, const CallContext& context);
  [[nodiscard]] std::string explain(const jetstream::PublishResult& result) const;

  NamespaceClient& client_;
  std::atomic<bool> closed_ = false;
  std::atomic<bool> stream_in_doubt_ = true;
  jetstream::PublishWindow window_;
};

}  // namespace busway::nats
