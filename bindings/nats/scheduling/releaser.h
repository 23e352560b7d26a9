#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <optional>
#include <stop_token>
#include <string>
#include <thread>

#include "base/mutex.h"
#include "bindings/nats/namespace/namespace_client.h"
#include "bindings/nats/publish/publisher.h"
#include "jetstream/inbox.h"
#include "jetstream/pipeline.h"

namespace busway::nats {

/// Decides whether this bus is the one of its namespace that releases scheduled events, and runs a
/// DueEventPublisher while it is. Its thread runs only while events are scheduled: it is started by
/// another bus's notice, and now and then in case a notice was lost. Thread-safe.
class Releaser {
 public:
  Releaser(NamespaceClient& client, Publisher& publisher);
  Releaser(const Releaser&) = delete;
  Releaser& operator=(const Releaser&) = delete;
  ~Releaser() { stop(); }

  /// Tells every bus, this one included, that events have been scheduled.
  void announce();
  /// Call it several times a second. It does not wait for the server.
  void tick();
  /// Finishes the batch that is being released, and hands the work over to another bus.
  void stop();

 private:
  void send_notice() REQUIRES(mutex_);
  void start() REQUIRES(mutex_);
  void run(const std::stop_token& stop);
  /// Returns false when there is nothing to release.
  bool compete(const std::stop_token& stop);
  bool lease_seems_free(const jetstream::Api& api);
  void release_while_holding_lease(const std::stop_token& stop);
  void report(const Error& error);

  NamespaceClient& client_;
  Publisher& publisher_;
  /// Ends the thread's calls to the server, when stopping takes too long.
  std::stop_source abort_;

  // Only the thread uses these.
  std::optional<jetstream::Pipeline> pipeline_;
  std::uint64_t lease_revision_ = 0;
  Clock::time_point lease_changed_at_;
  /// After it has lacked an encryption key, it does not compete until then.
  Deadline rests_until_;
  std::string last_report_;

  /// Whether the thread may hold the lease now.
  std::atomic<bool> competing_ = false;

  Mutex mutex_;
  std::condition_variable_any changed_;
  jetstream::Inbox notices_ GUARDED_BY(mutex_);
  bool notice_pending_ GUARDED_BY(mutex_) = false;
  Clock::time_point next_notice_ GUARDED_BY(mutex_);
  /// When to look at the stream, even without a notice.
  Clock::time_point next_look_ GUARDED_BY(mutex_);
  bool look_wanted_ GUARDED_BY(mutex_) = false;
  bool running_ GUARDED_BY(mutex_) = false;
  bool stopped_ GUARDED_BY(mutex_) = false;
  std::jthread thread_ GUARDED_BY(mutex_);
};

}  // namespace busway::nats
