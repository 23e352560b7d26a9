#pragma once

#include <chrono>
#include <memory>
#include <string>

#include "jetstream/connection.h"

struct __natsSubscription;  // NOLINT(*-reserved-identifier,*-identifier-naming)

namespace busway::jetstream {

/// Receives messages on a unique subject. The caller reads them on its own thread. One thread at a
/// time may use it.
class Inbox {
 public:
  explicit Inbox(Connection& connection, std::string prefix = new_inbox_subject() + '.')
      : connection_(connection), prefix_(std::move(prefix)) {}
  Inbox(const Inbox&) = delete;
  Inbox& operator=(const Inbox&) = delete;
  ~Inbox() { close(); }

  /// The inbox receives every subject that is this prefix plus one token.
  [[nodiscard]] const std::string& prefix() const { return prefix_; }

  /// Subscribes on the current socket. Returns true if that is a new one, in which case replies to
  /// earlier requests are lost.
  bool renew();
  /// Subscribes, and throws Error if the server refuses another subscription.
  void open();
  /// Tells the server to send no more. `next` then returns the messages that were already on their
  /// way, and nothing more.
  void drain();
  /// Stops listening until the next `renew`.
  void close();

  /// Waits up to the timeout, even while the connection is down.
  Reply next(std::chrono::milliseconds timeout);

 private:
  Connection& connection_;
  const std::string prefix_;
  std::shared_ptr<Link> link_;
  __natsSubscription* subscription_ = nullptr;
};

}  // namespace busway::jetstream
