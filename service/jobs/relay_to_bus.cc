#include "service/jobs/relay_to_bus.h"

#include <set>

#include "bus/delivery/log.h"
#include "bus/encoding/logged_event.h"

namespace busway::service {
namespace {

// A publish costs about the same for one event as for many. So the more tenants are active, the
// longer each relay collects events between two of them.
constexpr auto turn_length = 1ms;
constexpr auto longest_wait_for_turn = 200ms;

class Relay final : public Job {
 public:
  Relay(const JobContext& context, const Tenant& tenant, RelayContext& relays)
      : Job(context, tenant, relay_job), relays_(relays), backpressure_(relays.backpressure) {}

 private:
  Deadline work(const Tenant& /*tenant*/) override {
    const EventLog::Page page = event_log->read(progress.next());
    std::vector<EntryPtr> live;
    std::ranges::copy_if(page.entries, std::back_inserter(live), [](const EntryPtr& entry) {
      return !entry->has(Entry::durable) && !entry->has(Entry::captured);
    });
    const std::size_t published = publish(live);
    if (published > 0 || live.empty()) blocked_since_.reset();
    if (published < live.size()) return wait_for_bus(std::span(live).subspan(published));
    progress.set_next(page.next());
    if (!page.entries.empty()) rest_ = take_turn();
    const Deadline next_save = save(save_interval());
    if (page.next() > event_log->stats().last) return next_save;
    return page.next() <= last_readable_seq ? Deadline()
                                            : std::min(next_save, Clock::now() + rest_);
  }

  // Returns how long the relay rests.
  Clock::duration take_turn() {
    const auto now = Clock::now();
    Deadline last = relays_.last_turn;
    Deadline own;
    do {
      own = std::min<Deadline>(std::max(last, now) + turn_length, now + longest_wait_for_turn);
    } while (!relays_.last_turn.compare_exchange_weak(last, own));
    rest_until(own);
    return own - now;
  }

  // A crash repeats the events since the last save, and retention cannot trim past it.
  [[nodiscard]] std::chrono::milliseconds save_interval() const {
    if (event_log->is_nearly_full()) return 100ms;
    return std::clamp(std::chrono::ceil<std::chrono::milliseconds>(20 * rest_), 100ms, 2000ms);
  }

  Deadline wait_for_bus(std::span<const EntryPtr> waiting) {
    progress.set_next(waiting.front()->seq);
    const auto waited = Clock::now() - blocked_since_.value_or(Clock::now());
    if (!blocked_since_) blocked_since_ = Clock::now();
    auto pause = std::clamp<Clock::duration>(waited / 2, 1ms, 100ms);
    if (waited > BusBackpressure::patience || backpressure_.is_stream_blocked()) {
      backpressure_.note_blocked(waiting.front()->event());
      if (free_log_space(waiting)) pause = {};
    }
    rest_until(Clock::now() + pause);
    return std::min(save(100ms), Clock::now() + pause);
  }

  // Lets retention trim the oldest fifth of a log that is nearly full. Returns whether it got past
  // any event.
  bool free_log_space(std::span<const EntryPtr> waiting) {
    const LogStats log = event_log->stats();
    const std::uint64_t last = log.first + (log.last - log.first) / 5;
    if (!event_log->is_nearly_full() || waiting.front()->seq > last) return false;
    for (const EntryPtr& entry : waiting) {
      if (entry->seq > last) break;
      if (backpressure_.is_expendable(entry->event())) {
        skip(*entry);
      } else if (publish({&entry, 1}) == 0) {
        add_dead_letter(*entry, "the bus was full, and the log needed the event's space");
      }
      progress.set_next(entry->seq + 1);
    }
    return true;
  }

  void skip(const Entry& entry) {
    ++relays_.counters.relay_skipped;
    if (Clock::now() < quiet_until_) return;
    quiet_until_ = deadline_after(1min);
    report(logger, LogLevel::warning,
           "the bus is full, so the relay of the tenant {} skips the events that no consumer group "
           "would be owed, from Seq {}",
           quote(entry.event().tenant()), entry.seq);
  }

  // Returns how many entries it got through before the bus was blocked.
  std::size_t publish(std::span<const EntryPtr> entries) {
    if (entries.empty() || backpressure_.is_stream_blocked()) return 0;
    // While the first event is blocked, preparing the others would be wasted.
    if (blocked_since_ && entries.size() > 1) {
      if (publish_or_reject(entries.first(1)) == 0) return 0;
      return 1 + publish_or_reject(entries.subspan(1));
    }
    return publish_or_reject(entries);
  }

  // An event that the bus refuses for good, as when it breaks one of the bus's own schemas, becomes
  // a dead letter.
  std::size_t publish_or_reject(std::span<const EntryPtr> entries) {
    try {
      return publish_together(entries);
    } catch (const Error& error) {
      if (!is_refusal_of_event(error)) throw;
    }
    for (std::size_t i = 0; i < entries.size(); ++i) {
      try {
        if (publish_together(entries.subspan(i, 1)) == 0) return i;
      } catch (const Error& error) {
        if (!is_refusal_of_event(error)) throw;
        add_dead_letter(*entries[i], error.what());
      }
    }
    return entries.size();
  }

  std::size_t publish_together(std::span<const EntryPtr> entries) {
    std::vector<Event> events;
    events.reserve(entries.size());
    for (const EntryPtr& entry : entries) events.push_back(as_relayed(entry->event()));
    std::stop_source give_up;
    const auto request_stop = [&] { give_up.request_stop(); };
    const std::stop_callback when_leaving(stop_token(), request_stop);
    const std::stop_callback when_blocked(backpressure_.stop_when_blocked(), request_stop);
    std::size_t published = events.size();
    try {
      relays_.bus.publish(events, give_up.get_token());
    } catch (const PublishError& error) {
      if (error.code() != ErrorCode::cancelled && error.code() != ErrorCode::full) throw;
      published = count_before_failure(events, error);
    }
    relays_.counters.relayed += published;
    return published;
  }

  static std::size_t count_before_failure(std::span<const Event> events,
                                          const PublishError& error) {
    std::set<std::string_view> failed;
    for (const PublishFailure& failure : error.failures()) {
      for (const Event& event : failure.events) failed.insert(event.id());
    }
    return std::ranges::find_if(events,
                                [&](const Event& event) { return failed.contains(event.id()); }) -
           events.begin();
  }

  void add_dead_letter(const Entry& entry, std::string reason) {
    relays_.bus.add_dead_letter({.event = entry.event(),
                                 .subscriber = std::string(relay_name),
                                 .reason = std::move(reason),
                                 .attempts = 1},
                                500ms, stop_token());
  }

  RelayContext& relays_;
  BusBackpressure& backpressure_;
  Clock::duration rest_{};
  std::optional<Clock::time_point> blocked_since_;
  Deadline quiet_until_;
};

}  // namespace

std::shared_ptr<Job> make_relay(const JobContext& context, const Tenant& tenant,
                                RelayContext& relays) {
  return std::make_shared<Relay>(context, tenant, relays);
}

}  // namespace busway::service
