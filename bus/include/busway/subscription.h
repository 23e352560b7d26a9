#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include <busway/time.h>

namespace busway {

struct SubscriberStats {
  std::uint64_t handled = 0;
  /// Attempts after an event's first.
  std::uint64_t retried = 0;
  std::uint64_t dead = 0;
  /// Repeats, and events that met a full queue, where the subscriber asked to drop those.
  std::uint64_t dropped = 0;
  /// Times that trimming overtook this subscriber, which has no consumer group.
  std::uint64_t gaps = 0;
  /// Events not yet handled, for the whole consumer group. It includes the parked ones.
  std::uint64_t backlog = 0;
  std::chrono::nanoseconds oldest_age{};
  /// Time that this bus's publishers spent blocked by this subscriber.
  std::chrono::nanoseconds publishers_blocked{};
  /// This member's own. Until it has had one, the last failure among the group's parked events.
  std::string last_error{};
  /// The keys of the whole group that are parked, and their events.
  std::uint64_t parked_keys = 0;
  std::uint64_t parked_events = 0;
};

/// A key whose events are stored aside, because the first of them waits for a retry.
struct ParkedKey {
  /// Empty for an event without a key, which is listed by itself.
  std::string key;
  std::uint64_t events = 0;
  /// These describe the first event.
  int attempts = 0;
  std::string last_error{};
  Time next_attempt{};
};

/// What was accepted and not finished when the time ran out.
struct Unfinished {
  /// Events that no handler finished. On JetStream or in a folder, a consumer group gets them
  /// again. On `inproc://`, they become dead letters when the group's last member has left.
  std::uint64_t unhandled = 0;
  /// Events given to `publish_async` that are not known to be stored.
  std::uint64_t unpublished = 0;

  [[nodiscard]] bool empty() const { return unhandled == 0 && unpublished == 0; }
};

class Subscriber;

/// Keeps a subscriber running. Thread-safe. It may outlive its bus.
class [[nodiscard]] Subscription {
 public:
  Subscription() = default;
  /// Bus::subscribe calls this.
  explicit Subscription(std::shared_ptr<Subscriber> subscriber);
  Subscription(Subscription&& other) noexcept = default;
  Subscription& operator=(Subscription&& other) noexcept;
  Subscription(const Subscription&) = delete;
  Subscription& operator=(const Subscription&) = delete;

  /// Unsubscribes, then waits until the handler has returned, so that what it refers to can go.
  ~Subscription();

  /// Finishes what this bus has accepted for the subscriber, for up to `timeout` (by default the
  /// bus's `close_timeout`), and then starts no more. Idempotent. From the subscriber's own handler
  /// it returns at once, and the current event is the last. It never deletes a group on JetStream.
  Unfinished unsubscribe(std::optional<std::chrono::milliseconds> timeout = {});

  /// False once the subscriber has ended, by whatever means.
  [[nodiscard]] bool active() const;

  /// The name of the consumer group, or a generated name for a subscriber that has no group.
  [[nodiscard]] std::string name() const;

  /// On JetStream this has the server count the backlog, so use Bus::metrics to monitor a program.
  /// While the server cannot be asked, the backlog is only what the subscriber has received.
  [[nodiscard]] SubscriberStats stats() const;

 private:
  void release() noexcept;
  [[nodiscard]] Subscriber& subscriber() const;

  std::shared_ptr<Subscriber> subscriber_;
};

}  // namespace busway
