#pragma once

#include <condition_variable>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/mutex.h"
#include "service/config/secret_cipher.h"
#include "service/store/codec.h"
#include "service/store/history_store.h"

namespace busway::service {

/// This node's access to the record of one tenant's delivery attempts. The attempts of all its
/// subscriptions share each write. Trouble with the history stops no delivery: what cannot be
/// stored is dropped, with a warning. Thread-safe.
class DeliveryHistory {
 public:
  /// By subscription ID, each oldest first.
  using Attempts = std::map<std::string, std::vector<stored::Attempt>>;

  DeliveryHistory(Store& store, std::string tenant, std::uint64_t log_limit,
                  const SecretCipher& cipher, const Logger& logger);

  /// Keeps the attempts in memory. It returns true when so many are waiting that the caller should
  /// `flush`.
  bool add(const std::string& subscription, std::span<stored::Attempt> attempts);
  /// Returns once everything that was added is stored or dropped. While another caller's write has
  /// stalled, it returns at once.
  void flush();
  /// Frees the space of the events that the log has dropped.
  void trim();

  /// The stored attempts for one event, up to the latest 1,000 of each subscription. Throws Error.
  Attempts of_event(std::uint64_t seq);

 private:
  using Content = stored::HistoryBlock::Content;

  [[nodiscard]] std::string encode(Content& content) const;
  void read_block(const std::string& data, std::uint64_t seq, Attempts& found) const;
  /// Runs `write` unless the store is in trouble. One thread at a time does.
  void write_in_turn(const std::function<void()>& write);

  const std::string tenant_;
  const std::uint64_t budget_;
  const std::unique_ptr<HistoryStore> store_;
  const SecretCipher& cipher_;
  const Logger& logger_;

  /// Only the thread whose turn it is uses this.
  std::uint64_t bytes_since_trim_ = 0;

  struct OpenBlock {
    Content content;
    std::size_t bytes = 0;
  };
  Mutex mutex_;
  std::condition_variable_any turn_ended_;
  /// While a thread writes, this is when others stop waiting for it.
  std::optional<Deadline> stalls_at_ GUARDED_BY(mutex_);
  /// After a failure, the store is left alone until then.
  Deadline paused_until_ GUARDED_BY(mutex_);
  Deadline quiet_until_ GUARDED_BY(mutex_);
  /// By bucket.
  std::map<std::uint64_t, std::vector<OpenBlock>> waiting_ GUARDED_BY(mutex_);
  std::size_t waiting_bytes_ GUARDED_BY(mutex_) = 0;
};

}  // namespace busway::service
