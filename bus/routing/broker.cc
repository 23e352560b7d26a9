#include <fmt/format.h>

#include <condition_variable>
#include <shared_mutex>

#include <busway/broker.h>

#include "base/pattern.h"
#include "bus/delivery/failure.h"
#include "bus/delivery/graveyard.h"
#include "bus/delivery/subscriber.h"
#include "bus/delivery/wait_graph.h"
#include "bus/event/channel_name.h"
#include "bus/event/event_wire.h"
#include "bus/routing/eager_pool.h"
#include "bus/routing/trigger_index.h"

namespace busway {
namespace {

constexpr std::size_t max_sinks_at_once = 256;

/// One event on its way to several sinks. Those that outlast their time keep it alive.
class Fan {
 public:
  Fan(Event event, Routes routes)
      : event_(std::move(event)),
        routes_(std::move(routes)),
        calls_(routes_.size()),
        open_(routes_.size()) {
    // A sink that publishes is part of the handler that waits for it.
    if (current_subscriber() != nullptr) caller_ = current_subscriber()->shared_from_this();
  }

  [[nodiscard]] const Event& event() const { return event_; }
  [[nodiscard]] const Routes& routes() const { return routes_; }
  [[nodiscard]] bool is_done() const { return open_ == 0; }

  void call(std::size_t i) {
    std::unique_lock lock(mutex_);
    if (calls_[i].state != Call::waiting) return;
    calls_[i].state = Call::running;
    lock.unlock();
    std::optional<Failure> failure;
    set_current_subscriber(caller_.get());
    try {
      routes_[i]->trigger.sink(event_, routes_[i]->trigger.name);
    } catch (...) {
      failure = current_failure();
    }
    set_current_subscriber(nullptr);
    conclude(i, std::move(failure));
  }

  void conclude(std::size_t i, std::optional<Failure> failure) {
    const std::scoped_lock lock(mutex_);
    if (calls_[i].state == Call::given_up) {
      --routes_[i]->overdue;
      return;
    }
    calls_[i] = {Call::done, std::move(failure)};
    if (--open_ == 0) all_done_.notify_one();
  }

  /// For each route, why it failed, if it did.
  std::vector<std::optional<Failure>> await(std::chrono::milliseconds timeout) {
    std::unique_lock lock(mutex_);
    if (!is_done()) all_done_.wait_until(lock, deadline_after(timeout), [&] { return is_done(); });
    std::vector<std::optional<Failure>> failures;
    for (std::size_t i = 0; i < calls_.size(); ++i) {
      Call& call = calls_[i];
      if (call.state != Call::done) {
        if (call.state == Call::running) ++routes_[i]->overdue;
        call = {Call::given_up,
                Failure{fmt::format("the sink took longer than {} ms", timeout.count())}};
      }
      failures.push_back(call.failure);
    }
    return failures;
  }

 private:
  struct Call {
    enum State : std::uint8_t { waiting, running, done, given_up } state = waiting;
    std::optional<Failure> failure;
  };

  const Event event_;
  const Routes routes_;
  std::shared_ptr<const Subscriber> caller_;
  std::mutex mutex_;
  std::condition_variable all_done_;
  std::vector<Call> calls_;
  std::atomic<std::size_t> open_;
};

Event marked_as_failed_by(const Event& event, const std::string& trigger) {
  Envelope envelope = event.envelope();
  envelope.metadata[std::string(failed_trigger_key)] = trigger;
  try {
    return with_envelope(event, envelope);
  } catch (const Error&) {
    // There is no room for the mark. A redrive will reach every trigger.
    return event;
  }
}

}  // namespace

struct Broker::State {
  State(Bus& own_bus, BrokerOptions own_options) : bus(own_bus), options(std::move(own_options)) {}

  Routes match(const Event& event) {
    const std::shared_lock lock(mutex);
    return index.match(event);
  }

  std::shared_ptr<Fan> fan_out(const Event& event) {
    TextMap metadata = event.metadata();
    const auto mark = metadata.extract(std::string(failed_trigger_key));
    Routes routes = match(event);
    if (!mark) return routes.empty() ? nullptr : std::make_shared<Fan>(event, std::move(routes));
    std::erase_if(routes, [&](const auto& route) { return route->trigger.name != mark.mapped(); });
    if (routes.empty()) {
      // It stays a dead letter.
      routes.push_back(std::make_shared<Route>(
          Trigger{printable(mark.mapped(), 64), {}, failing_sink("no such trigger takes it now")}));
    }
    Envelope envelope = event.envelope();
    envelope.metadata = std::move(metadata);
    return std::make_shared<Fan>(with_envelope(event, envelope), std::move(routes));
  }

  // Quick sinks are done soonest one after another on one thread, which is not the caller's, so
  // that it can give up on them. When they turn out not to be quick, each gets a thread.
  void start(const std::shared_ptr<Fan>& fan) {
    const Routes& routes = fan->routes();
    for (std::size_t i = 0; i < routes.size(); ++i) {
      if (routes[i]->overdue > 0)
        fan->conclude(i, Failure{"the sink is still busy with an earlier event"});
    }
    pool.add([fan] {
      for (std::size_t i = 0; i < fan->routes().size(); ++i) fan->call(i);
    });
    if (quick_sinks.until([&] { return fan->is_done() && pool.is_eager(); }) || fan->is_done())
      return;
    for (std::size_t i = 1; i < routes.size(); ++i) pool.add([fan, i] { fan->call(i); });
  }

  RouteResult route(const Event& event, const RetryPolicy& retry, const Patience& patience) {
    std::shared_ptr<Fan> fan = fan_out(event);
    if (!fan) return {};
    RouteResult result{.matched = fan->routes().size()};
    Time first_failure;
    for (int attempt = 1;; attempt += attempt < std::numeric_limits<int>::max() ? 1 : 0) {
      start(fan);
      const auto failures = fan->await(options.sink_timeout);
      Routes again;
      std::chrono::milliseconds wait{};
      for (std::size_t i = 0; i < failures.size(); ++i) {
        const std::optional<Failure>& failure = failures[i];
        if (!failure) {
          ++result.delivered;
          continue;
        }
        if (!first_failure.is_set()) first_failure = Time::now();
        if (!failure->is_last(attempt, retry)) {
          again.push_back(fan->routes()[i]);
          wait = std::max(wait, failure->wait_after(attempt, retry));
          continue;
        }
        ++result.failed;
        const std::string& trigger = fan->routes()[i]->trigger.name;
        graveyard_of(bus).bury({.event = marked_as_failed_by(fan->event(), trigger),
                                .subscriber = options.name,
                                .reason = fmt::format("trigger {}: {}", trigger, failure->reason),
                                .attempts = attempt,
                                .first_failure = first_failure},
                               patience);
      }
      if (again.empty()) return result;
      if (!sleep_until(deadline_after(wait), patience.stop)) {
        fail(ErrorCode::cancelled, "the broker stopped while a sink was waiting for a retry");
      }
      fan = std::make_shared<Fan>(fan->event(), std::move(again));
    }
  }

  Bus& bus;
  const BrokerOptions options;
  std::shared_mutex mutex;
  TriggerIndex index;
  BriefWait quick_sinks;
  EagerPool pool{max_sinks_at_once};
  Subscription subscription;
};

Broker::Broker(Bus& bus, BrokerOptions options)
    : state_(std::make_unique<State>(bus, std::move(options))) {
  if (state_->options.name.empty()) refuse("a broker needs a name");
  check_label("a broker's name", state_->options.name, max_name_bytes);
}

Broker::~Broker() = default;

void Broker::add(Trigger trigger) {
  const std::string name = trigger.name;
  check_label("a trigger's name", name, max_name_bytes);
  if (name.empty() || name.find_first_of(", ") != std::string::npos) {
    refuse("a trigger needs a name, without spaces or commas");
  }
  if (!trigger.filter.type.empty()) check_channel_name(trigger.filter.type);
  if (!trigger.filter.pattern.empty()) {
    check_label("a trigger's pattern", trigger.filter.pattern, 1024);
    check_pattern(trigger.filter.pattern);
  }
  const std::scoped_lock lock(state_->mutex);
  if (!state_->index.add(std::move(trigger))) {
    fail(ErrorCode::conflict, "there is a trigger named {} already", quote(name));
  }
}

bool Broker::remove(std::string_view name) {
  const std::scoped_lock lock(state_->mutex);
  return state_->index.remove(name);
}

std::vector<std::string> Broker::matches(const Event& event) const {
  std::vector<std::string> names;
  for (const auto& route : state_->match(event)) names.push_back(route->trigger.name);
  return names;
}

RouteResult Broker::route(const Event& event) {
  const auto timeout = graveyard_of(state_->bus).options().publish_timeout;
  return state_->route(event, {.max_attempts = 1},
                       {deadline_after(std::max(timeout, state_->options.sink_timeout))});
}

void Broker::subscribe(SubscribeOptions options) {
  if (options.repeats != Repeats::deliver) {
    refuse("a broker cannot drop repeats: it would take a redriven event for one");
  }
  options.name = state_->options.name;
  const RetryPolicy retry = options.retry;
  Subscription subscription = state_->bus.subscribe(
      std::move(options),
      [state = state_.get(), retry](const Event& event, const Delivery& delivery) {
        state->route(event, retry,
                     {deadline_after(std::chrono::milliseconds::max()), delivery.stop});
      });
  const std::scoped_lock lock(state_->mutex);
  std::swap(state_->subscription, subscription);
}

}  // namespace busway
