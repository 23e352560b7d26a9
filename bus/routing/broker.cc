#include <fmt/format.h>

#include <condition_variable>

#include <busway/broker.h>

#include "base/mutex.h"
#include "base/pattern.h"
#include "base/shared_mutex.h"
#include "bus/catalog/channel_name.h"
#include "bus/delivery/failure.h"
#include "bus/delivery/subscriber.h"
#include "bus/delivery/wait_graph.h"
#include "bus/encoding/encode.h"
#include "bus/routing/spinning_pool.h"
#include "bus/routing/trigger_index.h"

namespace busway {
namespace {

constexpr std::size_t max_sinks_at_once = 256;

/// The calls that hand one event to several sinks. A call that outlives its timeout keeps this
/// object alive.
class SinkCalls {
 public:
  SinkCalls(Event event, ActiveTriggers triggers)
      : event_(std::move(event)),
        triggers_(std::move(triggers)),
        calls_(triggers_.size()),
        unfinished_(triggers_.size()) {
    // A sink that publishes counts as part of the handler that is waiting for it.
    if (current_subscriber() != nullptr) caller_ = current_subscriber()->shared_from_this();
  }

  [[nodiscard]] const Event& event() const { return event_; }
  [[nodiscard]] const ActiveTriggers& triggers() const { return triggers_; }
  [[nodiscard]] bool is_done() const { return unfinished_ == 0; }

  void call(std::size_t i) {
    MutexLock lock(mutex_);
    if (calls_[i].state != Call::waiting) return;
    calls_[i].state = Call::running;
    lock.unlock();
    std::optional<Failure> failure;
    set_current_subscriber(caller_.get());
    try {
      triggers_[i]->trigger.sink(event_, triggers_[i]->trigger.name);
    } catch (...) {
      failure = current_failure();
    }
    set_current_subscriber(nullptr);
    finish(i, std::move(failure));
  }

  void finish(std::size_t i, std::optional<Failure> failure) {
    const MutexLock lock(mutex_);
    if (calls_[i].state == Call::timed_out) {
      --triggers_[i]->timed_out_calls;
      return;
    }
    calls_[i] = {Call::done, std::move(failure)};
    if (--unfinished_ == 0) all_done_.notify_one();
  }

  /// Waits for the calls. Returns one entry for each trigger: its failure, or nothing if it
  /// succeeded.
  std::vector<std::optional<Failure>> await(std::chrono::milliseconds timeout) {
    MutexLock lock(mutex_);
    if (!is_done()) all_done_.wait_until(lock, deadline_after(timeout), [&] { return is_done(); });
    std::vector<std::optional<Failure>> failures;
    for (std::size_t i = 0; i < calls_.size(); ++i) {
      Call& call = calls_[i];
      if (call.state != Call::done) {
        if (call.state == Call::running) ++triggers_[i]->timed_out_calls;
        call = {Call::timed_out,
                Failure{fmt::format("the sink took longer than {} ms", timeout.count())}};
      }
      failures.push_back(call.failure);
    }
    return failures;
  }

 private:
  struct Call {
    enum State : std::uint8_t { waiting, running, done, timed_out } state = waiting;
    std::optional<Failure> failure;
  };

  const Event event_;
  const ActiveTriggers triggers_;
  std::shared_ptr<const Subscriber> caller_;
  Mutex mutex_;
  std::condition_variable all_done_;
  std::vector<Call> calls_ GUARDED_BY(mutex_);
  std::atomic<std::size_t> unfinished_;
};

Event marked_as_failed_by(const Event& event, const std::string& trigger) {
  Envelope envelope = event.envelope();
  envelope.metadata[std::string(failed_trigger_key)] = trigger;
  try {
    return with_envelope(event, envelope);
  } catch (const Error&) {
    // The mark would make the event too large. Without it, a redrive reaches every matching
    // trigger.
    return event;
  }
}

}  // namespace

struct Broker::State {
  State(Bus& owner, BrokerOptions settings) : bus(owner), options(std::move(settings)) {}

  ActiveTriggers match(const Event& event) {
    const ReaderLock lock(mutex);
    return index.match(event);
  }

  // Returns null if no trigger matches. A redriven event goes only to the trigger that failed it.
  std::shared_ptr<SinkCalls> calls_for(const Event& event) {
    TextMap metadata = event.metadata();
    const auto mark = metadata.extract(std::string(failed_trigger_key));
    ActiveTriggers triggers = match(event);
    if (!mark)
      return triggers.empty() ? nullptr : std::make_shared<SinkCalls>(event, std::move(triggers));
    std::erase_if(triggers,
                  [&](const auto& active) { return active->trigger.name != mark.mapped(); });
    if (triggers.empty()) {
      // A sink that always fails makes the event a dead letter again.
      triggers.push_back(std::make_shared<ActiveTrigger>(
          Trigger{printable(mark.mapped(), 64),
                  {},
                  failing_sink("the trigger no longer exists, or no longer matches the event")}));
    }
    Envelope envelope = event.envelope();
    envelope.metadata = std::move(metadata);
    return std::make_shared<SinkCalls>(with_envelope(event, envelope), std::move(triggers));
  }

  // Quick sinks finish soonest when one thread calls them in turn. That is a pool thread, so that
  // the caller can time out. If they have not finished after a short spin, each gets its own
  // thread.
  void start(const std::shared_ptr<SinkCalls>& calls) {
    const ActiveTriggers& triggers = calls->triggers();
    for (std::size_t i = 0; i < triggers.size(); ++i) {
      if (triggers[i]->timed_out_calls > 0)
        calls->finish(i, Failure{"the sink is still busy with an earlier event"});
    }
    pool.add([calls] {
      for (std::size_t i = 0; i < calls->triggers().size(); ++i) calls->call(i);
    });
    if (quick_sinks.until([&] { return calls->is_done() && pool.has_spinning_thread(); }) ||
        calls->is_done())
      return;
    for (std::size_t i = 1; i < triggers.size(); ++i) pool.add([calls, i] { calls->call(i); });
  }

  RouteResult route(const Event& event, const RetryPolicy& retry, const std::stop_token& stop) {
    std::shared_ptr<SinkCalls> calls = calls_for(event);
    if (!calls) return {};
    RouteResult result{.matched = calls->triggers().size()};
    // If the dead-letter queue is full, a subscribed broker waits for space until it is stopped.
    const auto dead_letter_timeout =
        stop.stop_possible() ? std::optional(std::chrono::milliseconds::max()) : std::nullopt;
    Time first_failure;
    for (int attempt = 1;; attempt += attempt < std::numeric_limits<int>::max() ? 1 : 0) {
      start(calls);
      const auto failures = calls->await(options.sink_timeout);
      ActiveTriggers to_retry;
      std::chrono::milliseconds wait{};
      for (std::size_t i = 0; i < failures.size(); ++i) {
        const std::optional<Failure>& failure = failures[i];
        if (!failure) {
          ++result.delivered;
          continue;
        }
        if (!first_failure.is_set()) first_failure = Time::now();
        if (!failure->is_last(attempt, retry)) {
          to_retry.push_back(calls->triggers()[i]);
          wait = std::max(wait, failure->wait_after(attempt, retry));
          continue;
        }
        ++result.failed;
        const std::string& trigger = calls->triggers()[i]->trigger.name;
        bus.add_dead_letter({.event = marked_as_failed_by(calls->event(), trigger),
                             .subscriber = options.name,
                             .reason = fmt::format("trigger {}: {}", trigger, failure->reason),
                             .attempts = attempt,
                             .first_failure = first_failure},
                            dead_letter_timeout, stop);
      }
      if (to_retry.empty()) return result;
      if (!sleep_until(deadline_after(wait), stop)) {
        fail(ErrorCode::cancelled, "the broker stopped while a sink was waiting for a retry");
      }
      calls = std::make_shared<SinkCalls>(calls->event(), std::move(to_retry));
    }
  }

  Bus& bus;
  const BrokerOptions options;
  SharedMutex mutex;
  TriggerIndex index GUARDED_BY(mutex);
  SpinWait quick_sinks;
  SpinningPool pool{max_sinks_at_once};
  Subscription subscription GUARDED_BY(mutex);
};

Broker::Broker(Bus& bus, BrokerOptions options)
    : state_(std::make_unique<State>(bus, std::move(options))) {
  if (state_->options.name.empty()) refuse("a broker needs a name");
  check_label("a broker's name", state_->options.name, max_group_name_bytes);
}

Broker::~Broker() = default;

void Broker::add(Trigger trigger) {
  const std::string name = trigger.name;
  check_label("a trigger's name", name, max_group_name_bytes);
  if (name.empty() || name.find_first_of(", ") != std::string::npos) {
    refuse("a trigger needs a name, without spaces or commas");
  }
  if (!trigger.filter.type.empty()) check_channel_name(trigger.filter.type);
  if (!trigger.filter.pattern.empty()) {
    check_label("a trigger's pattern", trigger.filter.pattern, 1024);
    check_pattern(trigger.filter.pattern);
  }
  const WriterLock lock(state_->mutex);
  if (!state_->index.add(std::move(trigger))) {
    fail(ErrorCode::conflict, "there is a trigger named {} already", quote(name));
  }
}

bool Broker::remove(std::string_view name) {
  const WriterLock lock(state_->mutex);
  return state_->index.remove(name);
}

std::vector<std::string> Broker::matches(const Event& event) const {
  std::vector<std::string> names;
  for (const auto& active : state_->match(event)) names.push_back(active->trigger.name);
  return names;
}

RouteResult Broker::route(const Event& event) {
  return state_->route(event, {.max_attempts = 1}, {});
}

void Broker::subscribe(SubscribeOptions options) {
  if (options.repeats != Repeats::deliver) {
    refuse("a broker cannot drop repeats, because it would mistake a redriven event for a repeat");
  }
  options.name = state_->options.name;
  const RetryPolicy retry = options.retry;
  Subscription subscription = state_->bus.subscribe(
      std::move(options),
      [state = state_.get(), retry](const Event& event, const Delivery& delivery) {
        state->route(event, retry, delivery.stop);
      });
  const WriterLock lock(state_->mutex);
  std::swap(state_->subscription, subscription);
}

}  // namespace busway
