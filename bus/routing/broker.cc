#include <busway/broker.h>

#include "base/pattern.h"
#include "base/shared_mutex.h"
#include "bus/catalog/channel_name.h"
#include "bus/delivery/binding.h"
#include "bus/delivery/wait_graph.h"
#include "bus/encoding/encode.h"
#include "bus/encoding/logged_event.h"
#include "bus/event/event_access.h"
#include "bus/routing/batch_router.h"

namespace busway {
namespace {

// A redriven event goes only to the trigger that failed it, and without the mark that names it.
bool plan_if_redriven(const Event& event, const TriggerIndex::Matches& matches, RoutePlan& plan) {
  if (!EventAccess::has_rare_fields(event)) return false;
  TextMap metadata = event.metadata();
  const auto mark = metadata.extract(std::string(failed_trigger_key));
  if (!mark) return false;
  Envelope envelope = event.envelope();
  envelope.metadata = std::move(metadata);
  const auto named = std::ranges::find_if(
      matches, [&](const ActiveTrigger* active) { return active->trigger.name == mark.mapped(); });
  if (named == matches.end()) {
    // A sink that always fails makes the event a dead letter again.
    plan.stand_ins.push_back(std::make_shared<ActiveTrigger>(
        Trigger{printable(mark.mapped(), 64),
                {},
                failing_sink("the trigger no longer exists, or no longer matches the event")}));
  }
  plan.calls.push_back({&plan.redriven.emplace_back(with_envelope(event, envelope)),
                        named == matches.end() ? plan.stand_ins.back().get() : *named});
  return true;
}

/// What a broker needs for one subscription.
struct Routing {
  Routing(SinkCaller& caller, const SubscribeOptions& options) : queues(caller, options) {}

  SinkQueues queues;
  BatchRouter router{queues};
  Subscription subscription;
};

}  // namespace

struct Broker::State {
  State(Bus& owner, BrokerOptions settings) : bus(owner), options(std::move(settings)) {}

  RoutePlan plan_for(std::span<const Event> events) {
    while (true) {
      if (const ReaderLock lock(mutex); triggers) {
        RoutePlan plan{{}, triggers};
        plan.calls.reserve(events.size());
        TriggerIndex::Matches matches;
        for (const Event& event : events) {
          index.match(event, matches);
          if (plan_if_redriven(event, matches, plan)) continue;
          for (ActiveTrigger* trigger : matches) plan.calls.push_back({&event, trigger});
        }
        return plan;
      }
      const WriterLock lock(mutex);
      triggers = std::make_shared<const ActiveTriggers>(index.all());
    }
  }

  // Where nothing survives a crash, the handler need not wait for slow sinks before it takes more
  // events. It does wait while there are no more, so that the bus does not count as idle.
  void handle(Routing& own, std::span<const Event> events, const Delivery& delivery,
              bool may_run_ahead) {
    const auto origin = std::make_shared<SinkQueues::Origin>(delivery.stop);
    own.router.route(plan_for(events), origin);
    if (!may_run_ahead) {
      own.queues.await(*origin);
      return;
    }
    // The events of an embedded service's log do survive a crash.
    const bool is_durable = std::ranges::any_of(events, is_logged);
    own.queues.await_all_or_leave(*origin, [&] {
      if (is_durable) return false;
      const ReaderLock lock(mutex);
      const bool has_more =
          own.subscription.active() && own.subscription.stats().backlog > events.size();
      if (has_more) note_unfinished_work(bus);
      return has_more;
    });
  }

  Bus& bus;
  const BrokerOptions options;
  SharedMutex mutex;
  TriggerIndex index GUARDED_BY(mutex);
  /// All that are in the index. Null after a change, until it is needed.
  std::shared_ptr<const ActiveTriggers> triggers GUARDED_BY(mutex);
  SinkCaller caller{bus, options};
  std::unique_ptr<Routing> routing GUARDED_BY(mutex);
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
  state_->triggers.reset();
  if (!state_->index.add(std::move(trigger))) {
    fail(ErrorCode::conflict, "there is a trigger named {} already", quote(name));
  }
}

bool Broker::remove(std::string_view name) {
  const WriterLock lock(state_->mutex);
  state_->triggers.reset();
  return state_->index.remove(name);
}

std::vector<std::string> Broker::matches(const Event& event) const {
  std::vector<std::string> names;
  TriggerIndex::Matches matches;
  const ReaderLock lock(state_->mutex);
  state_->index.match(event, matches);
  names.reserve(matches.size());
  for (const ActiveTrigger* active : matches) names.push_back(active->trigger.name);
  return names;
}

RouteResult Broker::route(const Event& event) {
  const RoutePlan plan = state_->plan_for({&event, 1});
  if (plan.calls.empty()) return {};
  const auto copy = std::make_shared<const Event>(*plan.calls.front().event);
  const Subscriber* subscriber = current_subscriber();
  std::vector<SinkDelivery> deliveries;
  deliveries.reserve(plan.calls.size());
  for (const RoutePlan::Call& call : plan.calls) {
    deliveries.push_back({call.trigger->shared_from_this(), copy,
                          subscriber == nullptr ? nullptr : subscriber->shared_from_this()});
    state_->caller.start(deliveries.back());
  }
  RouteResult result{.matched = deliveries.size()};
  for (SinkDelivery& delivery : deliveries)
    ++(state_->caller.complete(delivery, {.max_attempts = 1}, {}) ? result.delivered
                                                                  : result.failed);
  return result;
}

void Broker::subscribe(SubscribeOptions options) {
  if (options.repeats != Repeats::deliver) {
    refuse("a broker cannot drop repeats, because it would mistake a redriven event for a repeat");
  }
  options.name = state_->options.name;
  const Binding* binding = binding_of(state_->bus);
  const bool may_run_ahead = binding != nullptr && !binding->survives_crashes() &&
                             options.workers == 1 && !options.stop_after;
  auto routing = std::make_unique<Routing>(state_->caller, options);
  Subscription subscription = state_->bus.subscribe(
      std::move(options), on_batch([state = state_.get(), own = routing.get(), may_run_ahead](
                                       std::span<const Event> events, const Delivery& delivery) {
        state->handle(*own, events, delivery, may_run_ahead);
      }));
  const WriterLock lock(state_->mutex);
  routing->subscription = std::move(subscription);
  std::swap(state_->routing, routing);
}

}  // namespace busway
