#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include <busway/credentials.h>

#include "base/clock.h"
#include "jetstream/message.h"

namespace busway::jetstream {

/// How many replies of unknown size to ask for at once. The server drops a client that is 64 MiB
/// behind, and each may be one.
inline constexpr std::size_t most_replies = 48;

struct ConnectOptions {
  /// Each is host:port.
  std::vector<std::string> servers;
  bool tls = false;
  Credentials credentials{};
  /// Writes wait up to a millisecond for company, or until `flush`. Requests never wait.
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
  /// Empty when nothing came.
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
    std::mutex mutex{};
    std::function<void(Message)> deliver{};
  };

  explicit Listener(std::shared_ptr<State> state) : state_(std::move(state)) {}
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;
  /// Waits for a call that is under way.
  ~Listener() {
    const std::scoped_lock lock(state_->mutex);
    state_->deliver = nullptr;
  }

 private:
  std::shared_ptr<State> state_;
};

/// A core NATS connection that keeps redialling until it is closed. Nothing is buffered while it
/// is down. Thread-safe.
class Connection {
 public:
  /// Told of each loss and recovery, with words for a log.
  using OnChange = std::function<void(bool connected, const std::string& detail)>;

  /// Keeps trying until the deadline while no server answers. Throws Error.
  Connection(ConnectOptions options, Deadline deadline, OnChange on_change);
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection();

  void close();

  /// False when the message was certainly not sent.
  bool publish(const Outgoing& outgoing) const;  // NOLINT(*-nodiscard)
  /// Sends what is buffered, and waits until the server has read it.
  void flush(std::chrono::milliseconds timeout) const;
  /// Whether an answer that was due by the deadline is missing, and not just queued on a slow link.
  /// That is known once the server has answered a ping sent after the deadline. It never waits.
  [[nodiscard]] bool is_overdue(Deadline deadline) const;
  /// One try.
  // NOLINTNEXTLINE(*-nodiscard)
  Reply request(const Outgoing& outgoing, std::chrono::milliseconds timeout) const;
  [[noreturn]] void refuse_as_too_large() const;
  Listener listen(std::string subject, std::function<void(Message)> deliver);

  /// The subject of a JetStream request, such as "STREAM.INFO.orders".
  [[nodiscard]] std::string api_subject(std::string_view route) const;
  /// Whether JetStream is reached through a leaf node.
  [[nodiscard]] bool is_through_leaf() const;
  /// The error with which the server closed the latest link that was lost, or nothing.
  [[nodiscard]] std::string last_refusal() const;

  [[nodiscard]] bool connected() const { return link() != nullptr; }
  [[nodiscard]] bool closed() const { return closed_; }
  /// Rises with each new socket.
  [[nodiscard]] std::uint64_t generation() const { return generation_; }
  [[nodiscard]] std::size_t max_payload() const { return max_payload_; }
  /// A likely reason why a request got no answer.
  [[nodiscard]] std::string explain_silence() const;

  /// Null while the connection is down.
  [[nodiscard]] std::shared_ptr<Link> link() const;

 private:
  struct Alarm;

  void connect_first(Deadline deadline);
  /// Tries each server once, and throws the most telling failure.
  void dial_any();
  void adopt(std::shared_ptr<Link> link);
  /// Pings until the link has closed, and closes it when it has gone silent.
  void watch(Link& link, const std::stop_token& stop);
  void supervise(const std::stop_token& stop);

  const ConnectOptions options_;
  const OnChange on_change_;
  const std::shared_ptr<Alarm> alarm_;
  /// The one in use is last.
  std::vector<std::string> servers_;

  mutable std::mutex mutex_;
  std::shared_ptr<Link> link_;
  std::vector<std::weak_ptr<Listener::State>> listeners_;
  std::string last_refusal_;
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
