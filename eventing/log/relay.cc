#include "eventing/log/relay.h"

#include <busway/catalog.h>

#include "bus/delivery/graveyard.h"
#include "bus/event/event_wire.h"

namespace busway::eventing {
namespace {

Event for_the_bus(const Event& event) {
  const ChannelSpec* channel = find_channel(event.type());
  const bool is_typed = channel != nullptr && channel->transport == Transport::typed;
  return EventWire::marked_as_logged(is_typed ? with_envelope(event, event.envelope())
                                              : EventWire::borrow(event));
}

class Relay final : public Job {
 public:
  Relay(const Workplace& place, const Tenant& tenant) : Job(place, tenant, relay_job) {}

 private:
  Deadline work(const Tenant& /*tenant*/) override {
    const Journal::Page page = journal->read(progress.next());
    std::vector<EntryPtr> live;
    std::ranges::copy_if(page.entries, std::back_inserter(live), [](const EntryPtr& entry) {
      return !entry->has(Entry::durable) && !entry->has(Entry::captured);
    });
    if (!live.empty()) publish(live);
    progress.set_next(page.next());
    const Deadline next_save = save(100ms);
    return page.next() > journal->extent().last ? next_save : Deadline();
  }

  void publish(std::span<const EntryPtr> entries) {
    if (try_to_publish(entries).empty()) return;
    for (const EntryPtr& entry : entries) {
      const std::string refusal = try_to_publish({&entry, 1});
      if (refusal.empty()) continue;
      graveyard_of(core.bus).bury(
          {.event = entry->event(), .subscriber = "busway-relay", .reason = refusal, .attempts = 1},
          {deadline_after(5s), hurried()});
    }
  }

  // Returns why the bus will never take one of them, as when its own schemas are against it.
  std::string try_to_publish(std::span<const EntryPtr> entries) {
    try {
      std::vector<Event> events;
      events.reserve(entries.size());
      for (const EntryPtr& entry : entries) events.push_back(for_the_bus(entry->event()));
      core.bus.publish(events, hurried());
      core.counters.relayed += events.size();
      return {};
    } catch (const Error& error) {
      const ErrorCode code = error.code();
      if (code != ErrorCode::invalid && code != ErrorCode::too_large &&
          code != ErrorCode::durable_channel)
        throw;
      return error.what();
    }
  }
};

}  // namespace

std::shared_ptr<Job> make_relay(const Workplace& place, const Tenant& tenant) {
  return std::make_shared<Relay>(place, tenant);
}

}  // namespace busway::eventing
