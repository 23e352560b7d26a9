#pragma once

#include <string>
#include <vector>

#include "jetstream/api.h"
#include "jetstream/delivered.h"
#include "jetstream/inbox.h"

namespace busway::jetstream {

/// Reads a whole stream in order, through a consumer of its own. That costs the server much less
/// than a request for each message. Not thread-safe.
class Scan {
 public:
  /// Throws Error.
  Scan(const Api& api, std::string stream, std::uint64_t first);
  Scan(const Scan&) = delete;
  Scan& operator=(const Scan&) = delete;
  ~Scan();

  /// Returns consecutive stored messages, starting at `next_sequence`. Once a read returns none,
  /// the scan must not be used again.
  std::vector<Message> read(std::size_t max_messages, std::size_t max_bytes);
  [[nodiscard]] std::uint64_t next_sequence() const { return next_sequence_; }

 private:
  Connection& connection_;
  const std::string stream_;
  const std::string consumer_ = temporary_consumer_name();
  Inbox inbox_;
  std::uint64_t next_sequence_;
  std::uint64_t pulls_ = 0;
  /// Lowered when the server refuses a pull for its size.
  std::size_t max_batch_ = std::numeric_limits<std::size_t>::max();
};

}  // namespace busway::jetstream
