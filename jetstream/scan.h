#pragma once

#include <functional>
#include <string>
#include <vector>

#include "jetstream/api.h"
#include "jetstream/delivered.h"
#include "jetstream/inbox.h"

namespace busway::jetstream {

/// Reads a stream in order, through a consumer of its own. That costs the server much less
/// than a request for each message. Not thread-safe.
class Scan {
 public:
  /// Without filters, it reads every subject. Throws Error.
  Scan(const Api& api, std::string stream, std::uint64_t first,
       std::vector<std::string> filters = {});
  Scan(const Scan&) = delete;
  Scan& operator=(const Scan&) = delete;
  ~Scan();

  /// Returns the next messages from `next_sequence` on, and waits for each up to the timeout. Once
  /// a read returns none, the scan must not be used again.
  std::vector<Delivered> read(std::size_t max_messages, std::size_t max_bytes,
                              std::chrono::milliseconds timeout);
  /// Whether it has returned every message that there is. It asks the server. Throws Error.
  [[nodiscard]] bool is_at_end(const Api& api) const;
  [[nodiscard]] std::uint64_t next_sequence() const { return next_sequence_; }

 private:
  Connection& connection_;
  const std::string stream_;
  const std::string consumer_ = temporary_consumer_name();
  Inbox inbox_;
  std::uint64_t next_sequence_;
  std::uint64_t pulls_ = 0;
  std::uint64_t messages_read_ = 0;
  /// Lowered when the server refuses a pull for its size.
  std::size_t max_batch_ = std::numeric_limits<std::size_t>::max();
};

/// Reads the messages from `first` on that match the filters, until `visit` returns false or there
/// are no more. It goes on after a lost message. Throws Error.
void scan_messages(const Api& api, const std::string& stream,
                   const std::vector<std::string>& filters, std::uint64_t first,
                   const std::function<bool(Delivered)>& visit);

}  // namespace busway::jetstream
