#include "service/jobs/relay_to_bus.h"

#include "bus/encoding/logged_event.h"

namespace busway::service {
namespace {

class Relay final : public Job {
 public:
  Relay(const JobContext& context, const Tenant& tenant, Bus& bus, Counters& counters)
      : Job(context, tenant, relay_job), bus_(bus), counters_(counters) {}

 private:
  Deadline work(const Tenant& /*tenant*/) override {
    const EventLog::Page page = event_log->read(progress.next());
    std::vector<EntryPtr> live;
    std::ranges::copy_if(page.entries, std::back_inserter(live), [](const EntryPtr& entry) {
      return !entry->has(Entry::durable) && !entry->has(Entry::captured);
    });
    if (!live.empty()) publish(live);
    progress.set_next(page.next());
    const Deadline next_save = save(100ms);
    return page.next() > event_log->stats().last ? next_save : Deadline();
  }

  void publish(std::span<const EntryPtr> entries) {
    if (!try_to_publish(entries)) return;
    for (const EntryPtr& entry : entries) {
      const std::optional<Error> refusal = try_to_publish({&entry, 1});
      if (!refusal) continue;
      bus_.add_dead_letter({.event = entry->event(),
                            .subscriber = std::string(relay_name),
                            .reason = refusal->what(),
                            .attempts = 1},
                           5s, stop_token());
    }
  }

  // Returns the error if the bus refuses one of the events for good, as when it breaks one of the
  // bus's own schemas. Other errors are thrown.
  std::optional<Error> try_to_publish(std::span<const EntryPtr> entries) {
    try {
      std::vector<Event> events;
      events.reserve(entries.size());
      for (const EntryPtr& entry : entries) events.push_back(as_relayed(entry->event()));
      bus_.publish(events, stop_token());
      counters_.relayed += events.size();
      return {};
    } catch (const Error& error) {
      if (!is_refusal_of_event(error)) throw;
      return error;
    }
  }

  Bus& bus_;
  Counters& counters_;
};

}  // namespace

std::shared_ptr<Job> make_relay(const JobContext& context, const Tenant& tenant, Bus& bus,
                                Counters& counters) {
  return std::make_shared<Relay>(context, tenant, bus, counters);
}

}  // namespace busway::service
