#include "service/log/capture_from_bus.h"

#include "base/pattern.h"
#include "bus/encoding/encode.h"
#include "bus/encoding/logged_event.h"
#include "service/config/subscription_filter.h"

namespace busway::service {
namespace {

// Logs one batch from the bus. If it throws, the bus delivers the batch again, and the events that
// were already logged count as duplicates.
class BatchCapture {
 public:
  BatchCapture(Bus& bus, ConfigCache& config, EventIntake& intake, Counters& counters,
               const std::vector<std::string>& patterns)
      : bus_(bus), config_(config), intake_(intake), counters_(counters), patterns_(patterns) {}

  void capture(std::span<const Event> events, const Delivery& delivery) {
    for (const Event& event : events) {
      if (is_logged(event)) continue;
      // The refresh finds a subscription that another node made a moment ago.
      if (!snapshot_) snapshot_ = config_.refresh();
      if (is_wanted(event)) prepare(event);
    }
    for (const auto& [tenant, entries] : entries_) store(*tenant, entries);
    // Dead letters are added last, because a later failure would repeat them.
    for (auto& [event, reason] : refused_) {
      bus_.add_dead_letter({.event = std::move(event),
                            .subscriber = std::string(capture_name),
                            .reason = reason,
                            .attempts = 1},
                           std::chrono::milliseconds::max(), delivery.stop);
    }
  }

 private:
  bool is_wanted(const Event& event) {
    const auto [known, is_new] =
        wanted_.try_emplace({event.tenant(), event.type(), event.source()});
    if (is_new) {
      const Tenant* tenant = snapshot_->named(event.tenant());
      known->second =
          matches_any(patterns_, event.type()) ||
          (tenant != nullptr && std::ranges::any_of(tenant->webhooks, [&](const auto& webhook) {
             return matches_filter(*tenant, *webhook.second, current_filter(*webhook.second),
                                   {event.type(), event.source()});
           }));
    }
    return known->second;
  }

  void prepare(const Event& event) {
    try {
      const Tenant* tenant = &snapshot_->require(event.tenant());
      // Any NATS client can write a frame, so the event is validated again. Readers of the log rely
      // on that.
      const Event checked = with_envelope(event, event.envelope(), Destination::log);
      NewEntry entry = intake_.make_entry(*tenant, checked, Entry::captured, now_);
      entries_[tenant].push_back(std::move(entry));
    } catch (const Error& error) {
      refused_.emplace_back(event, error.what());
    }
  }

  void store(const Tenant& tenant, const std::vector<NewEntry>& entries) {
    try {
      const Receipts receipts = intake_.submit_and_wait(tenant, entries);
      for (std::size_t i = 0; i < receipts.size(); ++i) {
        if (receipts[i].status == Receipt::Status::stored) ++counters_.captured;
        if (receipts[i].status != Receipt::Status::conflict) continue;
        refused_.emplace_back(entries[i]->event(), describe_conflict(receipts[i]));
      }
    } catch (const Error& error) {
      // A tenant whose log is full must not hold back the others, so its events become dead
      // letters. If one event of several is refused, the bus retries them singly, which finds it.
      if (error.code() != ErrorCode::full && !(is_refusal_of_event(error) && entries.size() == 1))
        throw;
      for (const NewEntry& entry : entries) refused_.emplace_back(entry->event(), error.what());
    }
  }

  Bus& bus_;
  ConfigCache& config_;
  EventIntake& intake_;
  Counters& counters_;
  const std::vector<std::string>& patterns_;
  const Millis now_ = now_millis();
  ConfigSnapshotPtr snapshot_;
  /// By tenant, channel and source.
  std::map<std::array<std::string_view, 3>, bool> wanted_;
  std::map<const Tenant*, std::vector<NewEntry>> entries_;
  std::vector<std::pair<Event, std::string>> refused_;
};

}  // namespace

Subscription start_capture(Bus& bus, ConfigCache& config, EventIntake& intake, Counters& counters,
                           const std::vector<std::string>& patterns) {
  return bus.subscribe(
      {.name = std::string(capture_name),
       .start = Start::Now{},
       .retry = {.max_attempts = 0, .max_backoff = 1s},
       // One node captures at a time, so that Seq follows the order of publishing.
       .exclusive = true,
       .join_if_shared = true},
      on_batch([&](std::span<const Event> events, const Delivery& delivery) {
        BatchCapture(bus, config, intake, counters, patterns).capture(events, delivery);
      }));
}

}  // namespace busway::service
