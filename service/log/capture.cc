#include "service/log/capture.h"

#include "base/pattern.h"
#include "bus/catalog/relayed_event.h"
#include "bus/event/event_wire.h"
#include "service/log/intake.h"
#include "service/webhooks/filter.h"

namespace busway::service {
namespace {

// One batch from the bus. When it throws, the events come again, and those it logged are
// duplicates.
class Capturing {
 public:
  Capturing(Core& core, const Delivery& delivery) : core_(core), delivery_(delivery) {}

  void take(std::span<const Event> events) {
    for (const Event& event : events) {
      if (EventWire::is_logged(event)) continue;
      // A subscription made a moment ago on another node counts.
      if (!view_) view_ = core_.config_cache.refresh();
      if (is_wanted(event)) prepare(event);
    }
    for (const auto& [tenant, entries] : entries_) store(*tenant, entries);
    // Last, since the batch must not fail after this.
    for (auto& [event, reason] : refused_) {
      core_.bus.add_dead_letter({.event = std::move(event),
                                 .subscriber = std::string(capture_name),
                                 .reason = reason,
                                 .attempts = 1},
                                std::chrono::milliseconds::max(), delivery_.stop);
    }
  }

 private:
  bool is_wanted(const Event& event) {
    const auto [known, is_new] =
        wanted_.try_emplace({event.tenant(), event.type(), event.source()});
    if (is_new) {
      const Tenant* tenant = view_->named(event.tenant());
      known->second =
          matches_any(core_.options.capture, event.type()) ||
          (tenant != nullptr && std::ranges::any_of(tenant->webhooks, [&](const auto& webhook) {
             return takes(*tenant, *webhook.second, present_filter(*webhook.second),
                          {event.type(), event.source()});
           }));
    }
    return known->second;
  }

  void prepare(const Event& event) {
    try {
      const Tenant* tenant = &view_->require(event.tenant());
      // Any NATS client can write a frame, and every reader of the log relies on the rules.
      const Event checked = with_envelope(event, event.envelope(), Destination::log);
      NewEntry entry = make_entry(core_, *tenant, checked, Entry::captured, now_);
      entries_[tenant].push_back(std::move(entry));
    } catch (const Error& error) {
      refused_.emplace_back(event, error.what());
    }
  }

  void store(const Tenant& tenant, const std::vector<NewEntry>& entries) {
    try {
      const Receipts receipts = submit_and_wait(core_, tenant, entries);
      for (std::size_t i = 0; i < receipts.size(); ++i) {
        if (receipts[i].status == Receipt::Status::stored) ++core_.counters.captured;
        if (receipts[i].status != Receipt::Status::conflict) continue;
        refused_.emplace_back(entries[i]->event(), describe_conflict(receipts[i]));
      }
    } catch (const Error& error) {
      // One tenant that is out of room must not hold back the others.
      // A refusal of one event is found when the events come again, one at a time.
      if (error.code() != ErrorCode::full && !(is_refusal_of_event(error) && entries.size() == 1))
        throw;
      for (const NewEntry& entry : entries) refused_.emplace_back(entry->event(), error.what());
    }
  }

  Core& core_;
  const Delivery& delivery_;
  const Millis now_ = now_millis();
  ConfigSnapshotPtr view_;
  /// By tenant, channel and source.
  std::map<std::array<std::string_view, 3>, bool> wanted_;
  std::map<const Tenant*, std::vector<NewEntry>> entries_;
  std::vector<std::pair<Event, std::string>> refused_;
};

}  // namespace

Subscription start_capture(Core& core) {
  return core.bus.subscribe(
      {.name = std::string(capture_name),
       .start = Start::Now{},
       .retry = {.max_attempts = 0, .max_backoff = 1s},
       // One node captures at a time, so that Seq follows the order of publishing.
       .exclusive = true,
       .join_if_shared = true},
      on_batch([&core](std::span<const Event> events, const Delivery& delivery) {
        Capturing(core, delivery).take(events);
      }));
}

}  // namespace busway::service
