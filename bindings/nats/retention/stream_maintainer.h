#pragma once

#include <condition_variable>
#include <string>
#include <thread>

#include "base/mutex.h"
#include "bindings/nats/group_state/peer_discovery.h"
#include "bindings/nats/namespace/namespace_client.h"
#include "bindings/nats/publish/publisher.h"
#include "bindings/nats/retention/trimming.h"
#include "bus/delivery/tenant_budgets.h"

namespace busway::nats {

/// The thread that maintains the streams. It recreates missing ones, trims history, deletes what
/// has expired, warns of a consumer group that is behind, and tells the bus of the free space and
/// of changed settings.
class StreamMaintainer {
 public:
  StreamMaintainer(NamespaceClient& client, PeerDiscovery& peers, TenantBudgets& tenant_budgets)
      : client_(client), peers_(peers), tenant_budgets_(tenant_budgets) {}

  void start(Publisher& publisher);
  void stop() { thread_ = {}; }

  /// Asks for a round of maintenance now. It never blocks for long, and may be called with any lock
  /// held.
  void wake();

 private:
  void run(Publisher& publisher, const std::stop_token& stop);
  /// Returns false if a publisher is waiting for space and none could be freed.
  bool run_round(Publisher& publisher, const jetstream::Api& api);
  [[nodiscard]] std::uint64_t first_sequence_to_keep(const jetstream::Api& api,
                                                     const jetstream::StreamInfo& stream,
                                                     std::uint64_t blocked_bytes);
  /// Trims past the backlogs that hold the oldest events. Returns false if nothing was discarded.
  bool trim_past_backlogs(const jetstream::Api& api, const jetstream::StreamInfo& stream,
                          std::uint64_t wanted, std::uint64_t blocked_bytes);
  void warn_if_behind(const RetentionNeeds& needs);

  NamespaceClient& client_;
  PeerDiscovery& peers_;
  TenantBudgets& tenant_budgets_;
  Mutex mutex_;
  std::condition_variable_any wake_signal_;
  bool wake_requested_ GUARDED_BY(mutex_) = false;

  // Only the thread uses the members below.
  std::string slowest_group_;
  Clock::time_point next_full_check_ = Clock::now();
  Clock::time_point next_backlog_check_;
  Clock::time_point next_refusal_check_;
  Clock::time_point next_age_check_;
  Clock::time_point next_warning_;
  Clock::time_point next_sweep_;
  Clock::time_point next_trim_by_channel_;
  std::jthread thread_;
};

}  // namespace busway::nats
