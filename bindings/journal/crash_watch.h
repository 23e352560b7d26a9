#pragma once

#include "bindings/journal/groups.h"
#include "bus/delivery/poison_trial.h"

namespace busway::journal {

/// Finds the event that kills a group's process, so that it alone becomes a dead letter.
///
/// For a while after a crash, the group stores a checkpoint before each batch, so that another
/// crash shows which events it had. After a second crash on the same events, it tries those one at
/// a time, and each checkpoint names the event. Only the thread that feeds the group may use this.
class CrashWatch {
 public:
  /// A program that keeps being killed from outside is often storing a strike at that moment. With
  /// one strike more than on JetStream, that rarely makes a dead letter.
  static constexpr std::uint32_t most_strikes = PoisonTrial::most_strikes + 1;

  CrashWatch(Groups& groups, Group& group);

  [[nodiscard]] bool follows_crash() const { return follows_crash_; }
  /// When to call `allowance` again while the group has nothing to do.
  [[nodiscard]] Deadline next_look() const {
    return stage_ == Stage::over ? no_deadline : deadline_after(std::chrono::milliseconds(500));
  }

  /// How many events the next batch may have. 0 means that it must be asked again soon.
  std::size_t allowance(const Subscriber& leader, const Dispatcher& dispatcher,
                        std::size_t open_events);

  enum class Verdict : std::uint8_t { dispatch, wait, dead_letter };
  /// Call before a batch that has events is dispatched.
  Verdict before(const OpenBatch& open);

 private:
  enum class Stage : std::uint8_t { one_at_a_time, batches, settling, over };

  void store(std::uint64_t suspect, std::uint32_t strikes);

  Groups& groups_;
  Group& group_;
  Stage stage_ = Stage::over;
  bool follows_crash_ = false;
  /// The last event of the present stage.
  std::uint64_t through_ = 0;
  std::uint64_t suspect_ = 0;
  std::uint32_t strikes_ = 0;
  /// The latest event that was dispatched.
  std::uint64_t latest_ = 0;
  std::optional<Deadline> batches_until_;
  PoisonTrial trial_;
};

}  // namespace busway::journal
