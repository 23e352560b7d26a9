#include "service/log/relay.h"

#include "bus/catalog/relayed_event.h"

namespace busway::service {
namespace {

class Relay final : public Job {
 public:
  Relay(const JobContext& place, const Tenant& tenant) : Job(place, tenant, relay_job) {}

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
    if (try_to_publish(entries).empty()) return;
    for (const EntryPtr& entry : entries) {
      const std::string refusal = try_to_publish({&entry, 1});
      if (refusal.empty()) continue;
      core.bus.add_dead_letter({.event = entry->event(),
                                .subscriber = std::string(relay_name),
                                .reason = refusal,
                                .attempts = 1},
                               5s, hurried());
    }
  }

  // Returns why the bus will never take one of them, as when its own schemas are against it.
  std::string try_to_publish(std::span<const EntryPtr> entries) {
    try {
      std::vector<Event> events;
      events.reserve(entries.size());
      for (const EntryPtr& entry : entries) events.push_back(as_relayed(entry->event()));
      core.bus.publish(events, hurried());
      core.counters.relayed += events.size();
      return {};
    } catch (const Error& error) {
      if (!is_refusal_of_event(error)) throw;
      return error.what();
    }
  }
};

}  // namespace

std::shared_ptr<Job> make_relay(const JobContext& place, const Tenant& tenant) {
  return std::make_shared<Relay>(place, tenant);
}

}  // namespace busway::service
