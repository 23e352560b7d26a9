#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include <busway/credentials.h>

#include "base/clock.h"
#include "base/mutex.h"
#include "jetstream/message.h"

namespace busway::jetstream {

/// How many replies of unknown size to ask for at once. Each may be as large as 1 MiB, and the
/// server drops a client that is 64 MiB behind.
inline constexpr std::size_t most_replies = 48;

struct ConnectOptions {
  /// Each is host:port.
  std::vector<std::string> servers;
  bool tls = false;
  Credentials credentials{};
  /// Writes are buffered for up to a millisecond, or until `flush`. Requests are sent at once.
  bool buffered = false;
  /// The JetStream domain to use. Empty means that of the server itself.
  std::string domain{};
};

struct Outgoing {
  std::string subject;
  std::string_view data{};
  Headers headers{};
  std::string reply{};
};

struct Reply {
  /// Empty when no reply arrived.
  std::optional<Message> message{};
  /// The server said that nobody listens on the subject, so the request had no effect.
  bool no_responders = false;
};

class Link;

/// Calls a function with each message on a subject, across reconnections, until it is destroyed.
class Listener {
 public:
  struct State {
    std::string subject;
    Mutex mutex{};
    std::function<void(Message)> deliver GUARDED_BY(mutex){};
  };

  explicit Listener(std::shared_ptr<State> state) : state_(std::move(state)) {}
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;
  /// Waits for a call that is under way.
  ~Listener() {
    const MutexLock lock(state_->mutex);
    state_->deliver = nullptr;
  }

 private:
  std::shared_ptr<State> state_;
};

/// A core NATS connection that keeps reconnecting until it is closed. Nothing is buffered while it
/// is down. Thread-safe.
class Connection {
 public:
  /// Called each time the connection is lost or restored, with a message to log.
  using OnChange = std::function<void(bool connected, const std::string& detail)>;

  /// Keeps trying until the deadline while no server answers. Throws Error.
  Connection(ConnectOptions options, Deadline deadline, OnChange on_change);
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection();

  void close();

  /// Returns false if the message was certainly not sent.
  bool publish(const Outgoing& outgoing) const;  // NOLINT(*-nodiscard)
  /// Sends what is buffered, and waits until the server has read it.
  void flush(std::chrono::milliseconds timeout) const;
  /// Whether an answer that was due by the deadline is missing, and not just queued on a slow link.
  /// That is known once the server has answered a ping sent after the deadline. It never waits.
  [[nodiscard]] bool is_overdue(Deadline deadline) const;
  /// Sends a request once, without retries.
  // NOLINTNEXTLINE(*-nodiscard)
  Reply request(const Outgoing& outgoing, std::chrono::milliseconds timeout) const;
  [[noreturn]] void refuse_as_too_large() const;
  Listener listen(std::string subject, std::function<void(Message)> deliver);

  /// The subject of a JetStream request, such as "STREAM.INFO.orders". Only this folder calls it:
  /// others use Api and BatchApi.
  [[nodiscard]] std::string api_subject(std::string_view route) const;
  /// Whether JetStream is reached through a leaf node.
  [[nodiscard]] bool is_through_leaf() const;
  /// The error with which the server closed the latest link that was lost, or nothing.
  [[nodiscard]] std::string last_refusal() const;

  [[nodiscard]] bool connected() const { return link() != nullptr; }
  [[nodiscard]] bool closed() const { return closed_; }
  /// Increases with each reconnection.
  [[nodiscard]] std::uint64_t generation() const { return generation_; }
  [[nodiscard]] std::size_t max_payload() const { return max_payload_; }
  /// A likely reason why a request got no answer.
  [[nodiscard]] std::string explain_silence() const;

  /// Null while the connection is down.
  [[nodiscard]] std::shared_ptr<Link> link() const;

 private:
  struct WakeSignal;

  [[nodiscard]] std::shared_ptr<Link> latest_link() const;
  void connect_first(Deadline deadline);
  /// Tries each server once, and throws the most informative error if all fail.
  void dial_any();
  void adopt(std::shared_ptr<Link> link);
  /// Pings until the link has closed, and closes it when it has gone silent.
  void watch(Link& link, const std::stop_token& stop);
  /// The supervisor thread: it watches the link, and reconnects when the link is lost.
  void supervise(const std::stop_token& stop);

  const ConnectOptions options_;
  const OnChange on_change_;
  const std::shared_ptr<WakeSignal> wake_;
  /// The server in use is last. After the constructor, only the supervisor thread uses this.
  std::vector<std::string> servers_;

  mutable Mutex mutex_;
  std::shared_ptr<Link> link_ GUARDED_BY(mutex_);
  std::vector<std::weak_ptr<Listener::State>> listeners_ GUARDED_BY(mutex_);
  std::string last_refusal_ GUARDED_BY(mutex_);
  /// When the latest ping that the server has answered was sent.
  std::atomic<Clock::time_point> answered_ping_{};
  std::atomic<std::uint64_t> generation_ = 0;
  std::atomic<std::size_t> max_payload_ = 0;
  std::atomic<bool> closed_ = false;
  std::jthread supervisor_;
};

/// A subject that only this process listens on.
std::string new_inbox_subject();

}  // namespace busway::jetstream
