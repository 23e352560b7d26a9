#include "service/log/capture_from_bus.h"

#include <ctime>

#include "base/pattern.h"
#include "bus/delivery/log.h"
#include "bus/delivery/service_hooks.h"
#include "bus/encoding/encode.h"
#include "bus/encoding/logged_event.h"
#include "service/config/subscription_filter.h"
#include "service/log/capture_group.h"

namespace busway::service {

namespace {

/// Capture has only a few workers, so no tenant may keep one for long. This adds the time of a
/// check against a schema to the total for the batch, and throws Error once that is too much. It
/// counts CPU time, so that a busy host makes no difference.
class SchemaTimer {
 public:
  explicit SchemaTimer(std::chrono::nanoseconds& total) : total_(total) {
    if (total < 500ms) return;
    fail(ErrorCode::timeout,
         "the tenant's schemas took too long to check; simplify them, and then redrive");
  }
  SchemaTimer(const SchemaTimer&) = delete;
  SchemaTimer& operator=(const SchemaTimer&) = delete;
  ~SchemaTimer() { total_ += thread_time() - start_; }

 private:
  static std::chrono::nanoseconds thread_time() {
    timespec time{};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
  }

  std::chrono::nanoseconds& total_;
  const std::chrono::nanoseconds start_ = thread_time();
};

}  // namespace

class CaptureHandler::Batch {
 public:
  explicit Batch(CaptureHandler& handler) : handler_(handler) {}

  void capture(std::span<const Event> events, const std::stop_token& stop) {
    for (const Event& event : events) {
      if (is_logged(event)) continue;
      // The refresh finds a subscription that another node made a moment ago.
      if (!snapshot_) snapshot_ = handler_.config_.refresh();
      if (is_wanted(event)) prepare(event);
    }
    if (!entries_.empty()) store(snapshot_->require(events.front().tenant()));
    // Dead letters are added last, because a later failure would repeat them.
    for (auto& [event, reason] : refused_) add_dead_letter(std::move(event), reason, stop);
  }

 private:
  // One failure may be a failover, which the next try outlasts.
  static constexpr int failures_of_an_outage = 2;

  bool is_wanted(const Event& event) {
    const auto [known, is_new] = wanted_.try_emplace({event.type(), event.source()});
    if (is_new) {
      const Tenant* tenant = snapshot_->named(event.tenant());
      known->second =
          matches_any(handler_.options_.capture, event.type()) ||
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
      refuse_during_outage(*tenant);
      // Any NATS client can write a frame, so the event is validated again. Readers of the log rely
      // on that.
      const Event checked = with_envelope(event, event.envelope(), Destination::log);
      std::optional<SchemaTimer> timer;
      if (tenant->types.contains(event.type())) timer.emplace(schema_time_);
      NewEntry entry = handler_.intake_.make_entry(*tenant, checked, Entry::captured, now_);
      entries_.push_back(std::move(entry));
    } catch (const Error& error) {
      refused_.emplace_back(event, error.what());
    }
  }

  // An outage ends when the log's periodic refresh succeeds, so no batch has to wait to find out.
  void refuse_during_outage(const Tenant& tenant) const {
    const MutexLock lock(handler_.mutex_);
    const auto found = handler_.outages_.find(tenant.id);
    if (found == handler_.outages_.end()) return;
    const Outage& outage = found->second;
    if (outage.failures >= failures_of_an_outage &&
        !handler_.logs_.of(tenant)->was_refreshed_since(outage.last_failure)) {
      fail(ErrorCode::unavailable, "the tenant's log cannot be written: {}", outage.reason);
    }
  }

  void store(const Tenant& tenant) {
    try {
      const Receipts receipts = handler_.intake_.submit(tenant, entries_).get();
      if (const MutexLock lock(handler_.mutex_); !handler_.outages_.empty())
        handler_.outages_.erase(tenant.id);
      for (std::size_t i = 0; i < receipts.size(); ++i) {
        if (receipts[i].status == Receipt::Status::stored) ++handler_.counters_.captured;
        if (receipts[i].status != Receipt::Status::conflict) continue;
        refused_.emplace_back(entries_[i]->event(), describe_conflict(receipts[i]));
      }
    } catch (const Error& error) {
      // A tenant whose log is full must not hold back the others, so its events become dead
      // letters. If one event of several is refused, the bus retries them singly, which finds it.
      if (error.code() != ErrorCode::full && (!is_refusal_of_event(error) || entries_.size() > 1)) {
        if (!is_refusal_of_event(error)) note_failure(tenant, error);
        throw;
      }
      for (const NewEntry& entry : entries_) refused_.emplace_back(entry->event(), error.what());
    }
  }

  void note_failure(const Tenant& tenant, const Error& error) {
    const MutexLock lock(handler_.mutex_);
    if (!handler_.config_.is_reachable()) {
      handler_.outages_.clear();
      return;
    }
    Outage& outage = handler_.outages_[tenant.id];
    outage = {std::min(outage.failures + 1, failures_of_an_outage), Clock::now(), error.what()};
  }

  // No log is owed the event of an unknown tenant, so it need not wait for space.
  void add_dead_letter(Event event, const std::string& reason, const std::stop_token& stop) {
    const bool is_owed = snapshot_->named(event.tenant()) != nullptr;
    try {
      DeadLetter dead_letter{.event = std::move(event),
                             .subscriber = std::string(capture_name),
                             .reason = reason,
                             .attempts = 1};
      if (is_owed || Clock::now() > handler_.discard_unknown_until_.load()) {
        add_tenant_dead_letter(handler_.bus_, std::move(dead_letter), is_owed,
                               {deadline_after(1s), stop});
        return;
      }
    } catch (const Error& error) {
      if (is_owed || error.code() != ErrorCode::full) throw;
      handler_.discard_unknown_until_ = deadline_after(30s);
      report(handler_.options_.logger, LogLevel::warning,
             "capture is discarding the events of unknown tenants ({}): {}", reason, error.what());
    }
    ++handler_.counters_.capture_discarded;
  }

  CaptureHandler& handler_;
  const Millis now_ = now_millis();
  ConfigSnapshotPtr snapshot_;
  /// By channel and source.
  std::map<std::array<std::string_view, 2>, bool> wanted_;
  std::vector<NewEntry> entries_;
  std::chrono::nanoseconds schema_time_{};
  std::vector<std::pair<Event, std::string>> refused_;
};

void CaptureHandler::operator()(std::span<const Event> events, const Delivery& delivery) {
  Batch(*this).capture(events, delivery.stop);
}

}  // namespace busway::service
