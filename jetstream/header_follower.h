#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>

#include "jetstream/api.h"
#include "jetstream/delivered.h"
#include "jetstream/inbox.h"

namespace busway::jetstream {

/// Reads the headers of a stream's messages, each once and in order, and goes on with new messages
/// as they are stored. Whenever its temporary consumer may have lost something, it makes a new one.
/// Not thread-safe.
class HeaderFollower {
 public:
  HeaderFollower(Connection& connection, std::string stream)
      : connection_(connection), stream_(std::move(stream)), inbox_(connection) {}
  HeaderFollower(const HeaderFollower&) = delete;
  HeaderFollower& operator=(const HeaderFollower&) = delete;
  ~HeaderFollower() { drop_consumer(); }  // NOLINT(bugprone-exception-escape)

  /// Waits up to the timeout for the next message. Throws Error when no consumer can be made.
  std::optional<Delivered> next(const Api& api, std::chrono::milliseconds timeout);

  /// Whether it has reached the end of the stream at least once.
  [[nodiscard]] bool has_caught_up() const { return has_caught_up_; }

 private:
  void create_consumer(const Api& api);
  void drop_consumer();
  void pull();
  void read_status(const Message& status);

  Connection& connection_;
  const std::string stream_;
  Inbox inbox_;
  /// Empty while there is no consumer.
  std::string consumer_;
  std::uint64_t next_sequence_ = 1;
  bool has_caught_up_ = false;
  /// Lowered when the server refuses a pull for its size.
  std::size_t batch_ = 4096;
  /// The reply subject of the open pull, and how many messages it can still bring.
  std::string pull_reply_;
  std::size_t awaited_ = 0;
  Deadline pull_overdue_at_;
  std::uint64_t pulls_ = 0;
  /// How many messages the present consumer has delivered.
  std::uint64_t received_ = 0;
};

}  // namespace busway::jetstream
