#include "bus/delivery/leased_subscriber.h"

#include <deque>
#include <map>
#include <unordered_map>

#include "base/pattern.h"
#include "bus/delivery/log.h"
#include "bus/delivery/subscriber.h"

namespace busway {
namespace {

using namespace std::chrono_literals;
using LeaseAction = LeaseOutcome::Action;

constexpr std::size_t most_leases_at_once = 1000;
// About how much work it holds for each worker.
constexpr auto leased_work = 100ms;
// A call of the source cannot be interrupted, so these bound how long a stop or an outcome waits.
constexpr auto wait_while_idle = 500ms;
constexpr auto wait_while_busy = 10ms;

/// Notes why the handlers gave events up. The source keeps the dead letters themselves.
class Rejections final : public DeadLetterStore {
 public:
  void add(DeadLetter& letter, std::string_view /*token*/,
           const std::stop_token& /*stop*/) override {
    const MutexLock lock(mutex_);
    if (letter.event) reasons_.emplace(letter.event->protobuf(), letter.reason);
  }
  std::optional<std::string> take_reason(const Event& event) {
    const MutexLock lock(mutex_);
    const auto found = reasons_.find(event.protobuf());
    if (found == reasons_.end()) return {};
    return std::move(reasons_.extract(found).mapped());
  }

  std::optional<DeadLetter> next(std::uint64_t /*after*/, std::string_view /*name*/) override {
    return {};
  }
  std::uint64_t last_id() override { return 0; }
  std::uint64_t count() override { return 0; }
  bool contains(std::uint64_t /*id*/) override { return false; }
  std::uint64_t budget() override { return UINT64_MAX; }
  bool remove(const DeadLetter& /*letter*/) override { return false; }

 private:
  Mutex mutex_;
  std::multimap<std::string, std::string, std::less<>> reasons_ GUARDED_BY(mutex_);
};

struct RejectionQueue {
  explicit RejectionQueue(std::shared_ptr<const BusOptions> options)
      : queue(rejections, std::move(options)) {}

  Rejections rejections;
  DeadLetterQueue queue;
};

class LeasedSubscriber final : private RejectionQueue, public Subscriber {
 public:
  LeasedSubscriber(SubscriberConfig config, std::unique_ptr<LeaseSource> source)
      : RejectionQueue(config.bus),
        Subscriber(std::move(config), queue, /*drops_in_feed=*/false),
        source_(std::move(source)),
        profile_(Subscriber::config().profile()) {}

  bool wait_caught_up(Deadline deadline, bool /*with_other_buses*/) override {
    MutexLock lock(mutex_);
    return changed_.wait_until(lock, deadline, [&]() REQUIRES(mutex_) { return held_.empty(); });
  }

  void wake() override {
    const MutexLock lock(mutex_);
    is_woken_ = true;
    changed_.notify_all();
  }

 private:
  void feed() override {
    try {
      send_outcomes();
      if (const std::size_t wanted = wanted_events(); wanted > 0) {
        accept(source_->take(wanted, workers_have_work() ? wait_while_busy : wait_while_idle));
        last_failure_.clear();
        return;
      }
    } catch (const Error& error) {
      workers().runner().set_last_error(error.what());
      if (std::exchange(last_failure_, error.what()) != error.what()) {
        log(*config().bus, LogLevel::warning, "subscriber {} will try again: {}",
            quote(config().name), error.what());
      }
      if (!must_not_wait()) std::this_thread::sleep_for(200ms);
      return;
    }
    MutexLock lock(mutex_);
    if (!must_not_wait()) changed_.wait_for(lock, 1s, [&]() REQUIRES(mutex_) { return is_woken_; });
    is_woken_ = false;
  }

  void leave() override {
    workers().recall();
    {
      const MutexLock lock(mutex_);
      left_unfinished_ = held_.size();
      for (const auto& [lease, since] : std::exchange(held_, {}))
        outcomes_.push_back({lease, LeaseAction::release});
    }
    try {
      send_outcomes();
    } catch (const Error& error) {
      log(*config().bus, LogLevel::warning,
          "subscriber {} ended, and some events may come again: {}", quote(config().name),
          error.what());
    }
    source_.reset();
  }

  void finish_accepted(Deadline deadline) override {
    takes_more_ = false;
    wait_caught_up(deadline, /*with_other_buses=*/false);
  }

  std::uint64_t unfinished() override {
    const MutexLock lock(mutex_);
    return left_unfinished_ + held_.size();
  }

  void report(SubscriberStats& stats) override {
    const MutexLock lock(mutex_);
    stats.backlog = held_.size();
  }

  bool workers_have_work() {
    const MutexLock lock(mutex_);
    return !held_.empty() || !outcomes_.empty();
  }

  [[nodiscard]] std::size_t events_per_worker() const REQUIRES(mutex_) {
    if (profile_.is_asynchronous || time_per_event_ == 0ns) return 1;
    return std::clamp<std::size_t>(leased_work / time_per_event_, 1, most_leases_at_once);
  }

  // A quick worker gets its next events while it handles the last.
  std::size_t wanted_events() {
    const MutexLock lock(mutex_);
    if (halted() || !takes_more_) return 0;
    const std::size_t each = events_per_worker();
    const std::size_t target = profile_.concurrency * (each > 1 ? 2 * each : 1);
    std::size_t wanted = target - std::min(target, held_.size());
    if (wanted < each) return 0;
    if (const auto limit = config().options.stop_after)
      wanted = std::min<std::uint64_t>(wanted, *limit - std::min(*limit, settled_ + held_.size()));
    return std::min(wanted, most_leases_at_once);
  }

  void send_outcomes() {
    MutexLock lock(mutex_);
    const auto now = Clock::now();
    if (now >= extend_at_) {
      for (const auto& [lease, since] : held_) {
        if (now - since > 1s) outcomes_.push_back({lease, LeaseAction::extend});
      }
      extend_at_ = now + LeaseSource::lease_time / 4;
    }
    while (!outcomes_.empty()) {
      // The size of a request is limited.
      std::size_t count = 0;
      for (std::size_t bytes = 0; count < outcomes_.size() && bytes < 100'000; ++count)
        bytes += 64 + outcomes_[count].error.size();
      const auto end = outcomes_.begin() + static_cast<std::ptrdiff_t>(count);
      const std::vector<LeaseOutcome> some(outcomes_.begin(), end);
      lock.unlock();
      source_->settle(some);
      lock.lock();
      outcomes_.erase(outcomes_.begin(), outcomes_.begin() + static_cast<std::ptrdiff_t>(count));
    }
  }

  void accept(std::vector<LeasedEvent> events) {
    MutexLock lock(mutex_);
    const auto now = Clock::now();
    for (const LeasedEvent& leased : events) held_.emplace(leased.lease, now);
    const std::size_t each = profile_.is_asynchronous ? 1
                                                      : (events.size() + profile_.concurrency - 1) /
                                                            profile_.concurrency;
    lock.unlock();
    for (std::size_t first = 0; first < events.size(); first += each)
      assign(std::span(events).subspan(first, std::min(each, events.size() - first)));
  }

  // The source gives out a subject's events one at a time, so each event is its own key.
  void assign(std::span<LeasedEvent> events) {
    auto assignment = std::make_shared<Assignment>();
    std::vector<std::string> leases;
    for (LeasedEvent& leased : events) {
      const std::size_t index = assignment->last++;
      if (leased.attempt > 1) assignment->histories[index].attempts = leased.attempt - 1;
      if (!matches_any(config().channels, leased.event.type()))
        assignment->histories[index] = {.error = "no handler takes this channel", .give_up = true};
      assignment->keys.push_back(static_cast<std::uint32_t>(index));
      assignment->own_batch.events.push_back(std::move(leased.event));
      leases.push_back(std::move(leased.lease));
    }
    assignment->own_batch.begin();
    assignment->on_done = [this, leases = std::move(leases)](Assignment& done) {
      conclude(done, leases);
    };
    workers().start(std::move(assignment));
  }

  void conclude(Assignment& assignment, const std::vector<std::string>& leases) {
    std::vector<LeasedEvent> unstarted;
    MutexLock lock(mutex_);
    if (assignment.time_per_event > 0ns)
      time_per_event_ = std::max(assignment.time_per_event, time_per_event_ / 4);
    for (std::size_t i = 0; i < leases.size(); ++i) {
      Event& event = assignment.batch->events[i];
      if (assignment.batch->is_settled(i)) {
        const std::optional<std::string> reason = rejections.take_reason(event);
        outcomes_.push_back(
            {leases[i], reason ? LeaseAction::reject : LeaseAction::ack, reason.value_or("")});
        ++settled_;
      } else if (const auto retry = assignment.retries.find(i); retry != assignment.retries.end()) {
        outcomes_.push_back(
            {leases[i], LeaseAction::retry, retry->second.history.error, retry->second.wait});
      } else {
        const auto history = assignment.histories.find(i);
        unstarted.push_back(
            {std::move(event), leases[i],
             history == assignment.histories.end() ? 1 : history->second.attempts + 1});
        continue;
      }
      held_.erase(leases[i]);
    }
    is_woken_ = true;
    changed_.notify_all();
    lock.unlock();
    if (!unstarted.empty() && !halted()) assign(unstarted);
  }

  std::unique_ptr<LeaseSource> source_;
  const MemberProfile profile_;
  std::atomic<bool> takes_more_ = true;
  /// Only `feed` uses this.
  std::string last_failure_;

  Mutex mutex_;
  std::condition_variable changed_;
  bool is_woken_ GUARDED_BY(mutex_) = false;
  /// The leases that have no outcome yet, and when each was taken.
  std::unordered_map<std::string, Clock::time_point> held_ GUARDED_BY(mutex_);
  std::deque<LeaseOutcome> outcomes_ GUARDED_BY(mutex_);
  Deadline extend_at_ GUARDED_BY(mutex_);
  std::chrono::nanoseconds time_per_event_ GUARDED_BY(mutex_){};
  std::uint64_t settled_ GUARDED_BY(mutex_) = 0;
  std::uint64_t left_unfinished_ GUARDED_BY(mutex_) = 0;
};

}  // namespace

Subscription subscribe_to_leases(std::unique_ptr<LeaseSource> source, SubscribeOptions options,
                                 std::vector<Handler> handlers, Logger logger) {
  if (options.name.empty()) refuse("name must be the name or the ID of a pull subscription");
  if (options.key || options.exclusive || options.expire_after ||
      options.when_full != WhenFull::block ||
      !std::holds_alternative<std::monostate>(options.start)) {
    refuse("key, exclusive, expire_after, when_full and start do not apply to a pull subscription");
  }
  SubscriberConfig config = SubscriberConfig::make(
      std::move(options), std::move(handlers),
      std::make_shared<const BusOptions>(BusOptions{.logger = std::move(logger)}),
      /*may_be_durable=*/true);
  source->prepare(config.channels);
  const auto subscriber = std::make_shared<LeasedSubscriber>(std::move(config), std::move(source));
  Subscription subscription(subscriber);
  subscriber->start();
  return subscription;
}

}  // namespace busway
