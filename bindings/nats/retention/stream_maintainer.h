#pragma once

#include <condition_variable>
#include <mutex>
#include <string>
#include <thread>

#include "bindings/nats/groups/peer_discovery.h"
#include "bindings/nats/namespace/namespace_client.h"
#include "bindings/nats/publish/publisher.h"

namespace busway::nats {

/// The thread that looks after the streams: it recreates missing ones, trims history, warns of a
/// subscriber that is behind, and tells the publisher how much room there is.
class StreamMaintainer {
 public:
  StreamMaintainer(NamespaceClient& client, PeerDiscovery& peers)
      : client_(client), peers_(peers) {}

  void start(Publisher& publisher);
  void stop() { thread_ = {}; }

  /// Asks for a round now. It never blocks for long, and may be called with any lock held.
  void wake();

 private:
  void run(Publisher& publisher, const std::stop_token& stop);
  /// False when room is wanted and none could be made.
  bool round(Publisher& publisher, const jetstream::Api& api);
  [[nodiscard]] std::uint64_t wanted_cut(const jetstream::Api& api,
                                         const jetstream::StreamInfo& stream,
                                         std::uint64_t blocked_bytes);
  void warn_if_behind(const jetstream::StreamInfo& stream, std::uint64_t first_owed,
                      const std::string& name);

  NamespaceClient& client_;
  PeerDiscovery& peers_;
  std::mutex mutex_;
  std::condition_variable_any poked_signal_;
  bool poked_ = false;

  std::string behind_;
  Clock::time_point next_full_check_ = Clock::now();
  Clock::time_point next_look_at_claims_;
  Clock::time_point next_look_at_age_;
  Clock::time_point next_warning_;
  Clock::time_point next_sweep_;
  std::jthread thread_;
};

}  // namespace busway::nats
