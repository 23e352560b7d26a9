#pragma once

#include <chrono>
#include <memory>
#include <string>

#include "jetstream/connection.h"

struct __natsSubscription;  // NOLINT(*-reserved-identifier,*-identifier-naming)

namespace busway::jetstream {

/// Messages for a subject of its own, read on the caller's thread. One thread at a time may use it.
class Inbox {
 public:
  explicit Inbox(Connection& connection) : connection_(connection) {}
  Inbox(const Inbox&) = delete;
  Inbox& operator=(const Inbox&) = delete;
  ~Inbox() { close(); }

  /// It takes this with any one token appended.
  [[nodiscard]] const std::string& prefix() const { return prefix_; }

  /// Listens on the current socket. True when that is a new one, so that awaited replies are lost.
  bool renew();
  /// Listens, and throws Error when the server refuses another subscription.
  void open();
  /// Tells the server to send no more. `next` then gives what was on its way, and after that
  /// nothing.
  void drain();
  /// Stops listening until the next `renew`.
  void close();

  /// Waits up to the timeout, also while the connection is down.
  Reply next(std::chrono::milliseconds timeout);

 private:
  Connection& connection_;
  const std::string prefix_ = new_inbox_subject() + '.';
  std::shared_ptr<Link> link_;
  __natsSubscription* subscription_ = nullptr;
};

}  // namespace busway::jetstream
