#pragma once

#include "bindings/nats/consume/group_membership.h"
#include "bindings/nats/consume/server_calls.h"

namespace busway::nats {

/// Checks, when there is reason to, that a leader's JetStream consumer still exists, and creates it
/// again if not. It also tells a subscriber without a group when trimming has overtaken it.
class ConsumerWatch {
 public:
  ConsumerWatch(Subscriber& member, GroupMembership& membership, ServerCalls& calls,
                std::array<const jetstream::Connection*, 2> connections)
      : member_(member),
        membership_(membership),
        calls_(calls),
        connections_(connections),
        checked_generation_(generation()) {}

  /// Checks if that is due. True when the consumer has been created again.
  bool check(bool consumer_seemed_gone);
  /// The consumer's position is noted now and then while it moves, to resume from if it vanishes.
  void note_progress() { has_progressed_ = true; }
  [[nodiscard]] bool is_in_doubt() const { return is_in_doubt_; }
  /// Any thread.
  [[nodiscard]] std::uint64_t gaps() const { return gaps_; }

 private:
  [[nodiscard]] std::uint64_t generation() const {
    return connections_[0]->generation() + connections_[1]->generation();
  }
  void report_gap(std::uint64_t before);

  Subscriber& member_;
  GroupMembership& membership_;
  ServerCalls& calls_;
  /// The bus's own connection, and the one that the member pulls on.
  const std::array<const jetstream::Connection*, 2> connections_;
  std::uint64_t checked_generation_;
  Clock::time_point checked_at_ = Clock::now();
  bool is_in_doubt_ = false;
  bool has_progressed_ = false;
  std::atomic<std::uint64_t> gaps_ = 0;
};

}  // namespace busway::nats
