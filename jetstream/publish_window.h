#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "base/clock.h"
#include "base/mutex.h"
#include "jetstream/api.h"
#include "jetstream/connection.h"

namespace busway::jetstream {

struct PublishResult {
  /// 0 when the message is not known to be stored.
  std::uint64_t sequence = 0;
  /// Why it failed, if the sequence is 0.
  ErrorCode code = ErrorCode::unavailable;
  std::string reason{};
};

/// Publishes messages to a stream without waiting for the answers. Each is sent again under the
/// same Nats-Msg-Id until it is stored or its deadline passes. Thread-safe; messages leave in the
/// order of the calls.
class PublishWindow {
 public:
  /// Called once, from any thread, with no lock of the window held.
  using Done = std::function<void(const PublishResult&)>;

  /// `on_stream_problem` is called when the stream seems to be missing or full.
  PublishWindow(Connection& connection, std::function<void()> on_stream_problem,
                ClockFunction clock = Clock::now);

  /// The message's data must live until `done` is destroyed.
  void send(Outgoing message, Deadline deadline, Done done);

  /// Resends the messages that are due, and gives up on those whose deadline has passed. Call it
  /// several times a second.
  void tick();
  /// Gives up on everything now.
  void abandon();

  /// Whether some message is waiting to be sent again. New messages would overtake it.
  [[nodiscard]] bool is_resending() const;

 private:
  struct PendingMessage {
    Outgoing message;
    Done done;
    Deadline deadline;
    Deadline resend_at{};
    /// The generation of the connection on which it was last sent.
    std::uint64_t generation = 0;
    /// Tries without a definite answer. The server may have stored any of them.
    int unanswered_tries = 0;
    int tries = 0;
    int id_changes = 0;
    /// The server answered the latest try without confirming that it stored the message.
    bool refused = false;
    std::optional<Clock::time_point> unconfirmed_since{};
    PublishResult last_failure{};
  };

  Outgoing prepare(std::uint64_t number, PendingMessage& pending) REQUIRES(mutex_);
  void transmit(std::uint64_t number, const Outgoing& message);
  void on_answer(const Message& answer);
  /// Returns nothing if the message must be sent again.
  static std::optional<PublishResult> process_answer(PendingMessage& pending, const Message& answer,
                                                     Clock::time_point now);
  void give_up(const PendingMessage& pending) const;

  Connection& connection_;
  const std::function<void()> on_stream_problem_;
  const ClockFunction clock_;
  const std::string id_prefix_;
  const std::string inbox_;
  mutable Mutex mutex_;
  std::map<std::uint64_t, std::shared_ptr<PendingMessage>> pending_ GUARDED_BY(mutex_);
  std::uint64_t last_number_ GUARDED_BY(mutex_) = 0;
  bool is_resending_ GUARDED_BY(mutex_) = false;
  Listener answers_;
};

}  // namespace busway::jetstream
