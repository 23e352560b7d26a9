#pragma once

#include <array>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "base/clock.h"
#include "base/mutex.h"
#include "service/webhooks/sender.h"

namespace busway::service {

/// Divides a node's attempts in flight, and the memory of their bodies, among the tenants. Only a
/// tenant's own attempts can throttle it or make it wait. Thread-safe.
class SenderShares {
 public:
  using SourcePtr = std::shared_ptr<RequestSource>;

  /// `sockets` is how many the process may open.
  explicit SenderShares(std::size_t sockets) : sockets_(sockets) {}

  /// Returns how to throttle the source's next request. If its tenant may begin none, it returns
  /// nothing, and the source waits for `next_turn`.
  std::optional<Throttle> admit(const SourcePtr& source);
  /// Call this when the source has begun all that it can. Returns a source of the same tenant that
  /// was waiting and may now be admitted, or null.
  SourcePtr next_turn(RequestSource& after);

  void note_begun(const RequestSource& source, std::size_t bytes);
  void note_finished(RequestSource& source, std::size_t bytes, Clock::duration took);

  /// Whether the source's next attempt is likely to take long.
  [[nodiscard]] bool is_likely_slow(const RequestSource& source) const;
  void drop_waiting();

 private:
  struct Usage {
    std::size_t attempts = 0;
    std::size_t bytes = 0;
    /// By the sources' pace.
    std::array<std::deque<SourcePtr>, 3> waiting{};
  };

  /// How much the tenant uses of its share of these totals. 1 is all of it.
  [[nodiscard]] double load(const Usage& usage, std::size_t attempts, std::size_t bytes) const
      REQUIRES(mutex_);
  [[nodiscard]] Throttle throttle(const Usage& usage) const REQUIRES(mutex_);
  [[nodiscard]] bool has_space(const Usage& usage, std::size_t pace) const REQUIRES(mutex_);

  const std::size_t sockets_;
  mutable Mutex mutex_;
  /// The tenants that have attempts in flight or sources waiting.
  std::map<std::string, Usage> tenants_ GUARDED_BY(mutex_);
};

}  // namespace busway::service
