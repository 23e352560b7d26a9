#pragma once

#include <array>
#include <deque>
#include <memory>

namespace busway::inproc {

class Member;

/// Sleeping members that have events. They wake each other, a few at a time. A publisher that woke
/// hundreds itself would get no further until each had handled one event and gone back to sleep.
/// The router's lock guards it.
class WakeChain {
 public:
  static constexpr std::size_t max_waking = 4;
  using Chosen = std::array<std::shared_ptr<Member>, max_waking>;

  void add(std::shared_ptr<Member> member) { sleepers_.push_back(std::move(member)); }
  [[nodiscard]] bool has_due() const { return !sleepers_.empty() && waking_ < max_waking; }
  /// Returns the next members to notify. Each calls `note_awake` when it has woken.
  Chosen take_due();
  void note_awake() { --waking_; }

 private:
  std::deque<std::shared_ptr<Member>> sleepers_;
  /// Notified, and not yet awake.
  std::size_t waking_ = 0;
};

}  // namespace busway::inproc
