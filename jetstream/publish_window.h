#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "jetstream/api.h"
#include "jetstream/connection.h"

namespace busway::jetstream {

struct PublishResult {
  /// 0 when the message is not known to be stored.
  std::uint64_t sequence = 0;
  ErrorCode code = ErrorCode::unavailable;
  std::string reason{};
  /// Set when the server refused it for good.
};

/// Messages on their way into a stream. Each is sent again under the same Nats-Msg-Id until it is
/// stored or its time is up. Thread-safe; messages leave in the order of the calls.
class PublishWindow {
 public:
  /// Called once, from any thread, with no lock of the window held.
  using Done = std::function<void(const PublishResult&)>;

  /// `on_trouble` is told when the stream seems to be missing or full.
  PublishWindow(Connection& connection, std::function<void()> on_trouble);

  /// The message's data must live until `done` is destroyed.
  void send(Outgoing message, Deadline deadline, Done done);

  /// Sends again, or gives up, where it is time to. Call it several times a second.
  void tick();
  /// Gives up on everything now.
  void abandon();

  /// Whether some message is waiting to be sent again. New ones would overtake it.
  [[nodiscard]] bool troubled() const;

 private:
  struct Entry {
    Outgoing message;
    Done done;
    Deadline deadline;
    Deadline resend_at{};
    std::uint64_t generation = 0;
    /// Tries that the server may have stored.
    int undecided = 0;
    int tries = 0;
    int id_changes = 0;
    bool refused = false;
    std::optional<Clock::time_point> unconfirmed_since{};
    PublishResult last{};
  };

  Outgoing prepare(std::uint64_t number, Entry& entry);
  void transmit(std::uint64_t number, const Outgoing& message);
  void on_answer(const Message& answer);
  static std::optional<PublishResult> judge(Entry& entry, const Message& answer);
  void give_up(const Entry& entry) const;

  Connection& connection_;
  const std::function<void()> on_trouble_;
  const std::string id_prefix_;
  const std::string inbox_;
  mutable std::mutex mutex_;
  std::map<std::uint64_t, std::shared_ptr<Entry>> entries_;
  std::uint64_t last_number_ = 0;
  bool troubled_ = false;
  Listener answers_;
};

}  // namespace busway::jetstream
