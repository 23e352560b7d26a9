#pragma once

#include <nats/nats.h>

#include <atomic>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "base/mutex.h"
#include "jetstream/connection.h"

namespace busway::jetstream {

/// One socket to one server. nats.c's own reconnection is off: it gives up for good on some errors,
/// and replays messages that were already reported as failed. Connection dials a new Link instead.
class Link {
 public:
  /// Throws Error: `conflict` for a server that Busway cannot use, `invalid` when the credentials
  /// or TLS fail, and otherwise `unavailable`. `on_closed` is called from any thread, possibly
  /// after the Link is destroyed.
  static std::shared_ptr<Link> dial(const std::string& server, const ConnectOptions& options,
                                    std::function<void()> on_closed);

  Link(const Link&) = delete;
  Link& operator=(const Link&) = delete;
  ~Link();

  [[nodiscard]] natsConnection* get() const { return connection_; }
  [[nodiscard]] bool closed() const { return callback_state_->closed; }
  /// Whether the server has refused a subject for lack of permission.
  [[nodiscard]] bool saw_denial() const { return callback_state_->denied; }
  /// Whether this server runs JetStream itself.
  [[nodiscard]] bool has_jetstream() const { return has_jetstream_; }
  /// The error with which the server closed the link, such as an exceeded limit, or nothing.
  [[nodiscard]] std::string refusal() const;
  [[nodiscard]] std::uint64_t messages_received() const;
  /// Sends what is buffered. Returns true if the server confirms in time that it has read all of
  /// it.
  bool ping(std::chrono::milliseconds timeout) const;  // NOLINT(*-nodiscard)
  [[nodiscard]] std::vector<std::string> discovered_servers() const;
  void close();

  /// Calls `deliver` on a thread of nats.c's until the link closes.
  void listen(const std::string& subject, std::function<void(Message)> deliver);
  /// Returns null if the link has closed. Pass the result to `unsubscribe` when it is no longer
  /// needed.
  natsSubscription* subscribe(const std::string& subject);
  void unsubscribe(natsSubscription* subscription);

 private:
  struct CallbackState {
    std::function<void()> on_closed;
    std::atomic<bool> closed = false;
    std::atomic<bool> denied = false;
  };

  Link() = default;
  void connect(natsOptions* nats);

  std::shared_ptr<CallbackState> callback_state_ = std::make_shared<CallbackState>();
  natsConnection* connection_ = nullptr;
  bool has_jetstream_ = false;
  Mutex mutex_;
  /// Before nats.c 3.6.1, destroying a subscription races with a message that arrives for it.
  std::vector<natsSubscription*> destroy_after_close_ GUARDED_BY(mutex_);
};

using OwnedNatsMessage = std::unique_ptr<natsMsg, void (*)(natsMsg*)>;

OwnedNatsMessage make_message(const Outgoing& outgoing);

}  // namespace busway::jetstream
