#pragma once

#include <cstdint>
#include <vector>

namespace busway {

class Subscriber;

namespace detail {
inline constinit thread_local const Subscriber* current_subscriber = nullptr;
}

/// The subscriber whose handlers this thread runs, on any bus, or null.
inline const Subscriber* current_subscriber() { return detail::current_subscriber; }
inline void set_current_subscriber(const Subscriber* subscriber) {
  detail::current_subscriber = subscriber;
}

/// Declares, for as long as it lives, that this thread waits for some subscribers to make progress.
/// The graph spans the process, since handlers may publish from one bus to another.
class DeclaredWait {
 public:
  enum class Kind : std::uint8_t {
    /// Waiting for a subscriber to finish. Only a cycle of such waits counts as a deadlock.
    ending,
    /// Waiting for space in a queue. The waiter checks again often, and can use a reserve instead.
    room,
  };

  explicit DeclaredWait(std::vector<const Subscriber*> awaited, Kind kind = Kind::ending);
  DeclaredWait(const DeclaredWait&) = delete;
  DeclaredWait& operator=(const DeclaredWait&) = delete;
  ~DeclaredWait();

  /// True when they are waiting for this thread's own subscriber, directly or through others.
  /// The caller must then not wait.
  [[nodiscard]] bool deadlocks() const { return deadlocks_; }

 private:
  const Subscriber* waiter_ = current_subscriber();
  std::vector<const Subscriber*> awaited_;
  Kind kind_;
  bool deadlocks_ = false;
};

}  // namespace busway
