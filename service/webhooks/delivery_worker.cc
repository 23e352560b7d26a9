#include "service/webhooks/delivery_worker.h"

#include <set>

#include "service/common/logging.h"
#include "service/config/subscription_filter.h"
#include "service/webhooks/delivery_buffer.h"
#include "service/webhooks/retry_queue.h"

namespace busway::service {
namespace {

// While the tenant's delivery records are at their limit, failures wait in memory. With this many
// waiting, the worker stops reading the log.
constexpr std::size_t max_unstored = 64;
// A crash repeats the work since the last save. If nothing was sent, that is only reading, so the
// longer interval applies.
constexpr std::chrono::milliseconds save_interval = 200ms;
constexpr std::chrono::milliseconds idle_save_interval = 5s;

/// The worker's position in the live log or in a replay.
struct LogCursor {
  SequenceRange range{};
  /// The Seqs that were read, and are neither delivered nor stored as delivery records yet.
  std::set<std::uint64_t> unsettled{};
  std::size_t recently_skipped = 0;

  [[nodiscard]] std::uint64_t settled_before() const {
    return unsettled.empty() ? range.from : *unsettled.begin();
  }
};

class DeliveryWorker final : public Job, public DeliveryBuffer::Owner {
 public:
  DeliveryWorker(const JobContext& context, const Tenant& tenant, const std::string& subscription,
                 Sender& sender, Counters& counters,
                 std::span<const std::chrono::milliseconds> retry_ladder)
      : Job(context, tenant, subscription),
        id_(subscription),
        sender_(sender),
        counters_(counters),
        retry_ladder_(retry_ladder),
        retries_(event_log->store(), subscription) {}

 private:
  [[nodiscard]] bool may_send() const override { return is_active(); }
  void wake_by(Deadline time) override { wake_at(time); }
  [[nodiscard]] bool exists_in(const Tenant& tenant) const override {
    return tenant.webhooks.contains(id_);
  }

  void begin(const Tenant& tenant) override {
    buffer_ = std::make_shared<DeliveryBuffer>(
        config, counters_, retry_ladder_, tenant_id, id_,
        std::shared_ptr<DeliveryBuffer::Owner>(shared_from_this(), this));
    live_.range = backlog_ranges(*tenant.webhooks.at(id_), progress).front();
  }

  Deadline work(const Tenant& tenant) override {
    const Webhook& webhook = *tenant.webhooks.at(id_);
    if (!tenant.secrets.at(id_)->signing)
      note_error("no master key of the node that delivers opens the secret");
    if (std::exchange(seen_requeues_, webhook.requeues()) != webhook.requeues())
      retries_.expect_new_records();
    // This comes first, so that nothing more is read while results cannot be stored.
    store_results(tenant);
    choose_replay(webhook);
    const std::size_t held = unstored_.size();
    const bool can_read_on = fill_from_log(tenant, webhook) || unstored_.size() > held;
    Deadline next = webhook.enabled() ? fill_from_retries() : Deadline::max();
    if (webhook.enabled() && buffer_->has_waiting()) {
      sender_.offer(buffer_);
      // The sender takes nothing while the configuration cache is stale, so the offer is repeated.
      next = std::min(next, deadline_after(buffer_->in_flight() == 0 ? 200ms : 2s));
    }
    note_position();
    const bool is_urgent = has_unsaved_results_ || saved_before_ < tenant.retention_horizon;
    const Deadline next_save = save(is_urgent ? save_interval : idle_save_interval);
    if (next_save == Deadline::max()) {
      has_unsaved_results_ = false;
      saved_before_ = progress.next();
    }
    const bool replay_is_over =
        is_finished(replay_) && backlog_ranges(webhook, progress).size() > 1;
    if (can_read_on || replay_is_over) return {};
    return std::min({next, next_save, webhook.enabled() ? retries_.next_poll() : Deadline::max()});
  }

  bool wind_down(const Tenant& tenant) override {
    const bool is_quiet = buffer_->in_flight() == 0;
    store_results(tenant);
    return is_quiet;
  }

  static bool is_finished(const LogCursor& cursor) {
    return cursor.unsettled.empty() && cursor.range.from >= cursor.range.end;
  }

  void choose_replay(const Webhook& webhook) {
    if (!is_finished(replay_) || webhook.replays().empty()) return;
    note_position();
    const std::vector<SequenceRange> backlog = backlog_ranges(webhook, progress);
    if (backlog.size() > 1) replay_ = {backlog[1]};
  }

  // True when it should be called again at once.
  bool fill_from_log(const Tenant& tenant, const Webhook& webhook) {
    if (std::exchange(seen_horizon_, tenant.retention_horizon) != tenant.retention_horizon) {
      for (PendingDelivery& pending : buffer_->take_back_before(tenant.retention_horizon))
        expire(std::move(pending));
    }
    live_.range.from = skip_unmatched(live_.range.from);
    // The two cursors take turns at going first, since either can fill the buffer.
    const bool live_first = ++turn_ % 2 == 0;
    bool has_more = false;
    bool can_read_on = false;
    for (LogCursor* cursor : {live_first ? &live_ : &replay_, live_first ? &replay_ : &live_}) {
      const auto space = [&]() -> PageSize {
        if (cursor->range.from >= std::min(cursor->range.end, last_readable_seq + 1)) return {0, 0};
        has_more = true;
        if (unstored_.size() >= max_unstored) return {0, 0};
        if (cursor->range.from < tenant.retention_horizon)
          return {std::min<std::uint64_t>(tenant.retention_horizon - cursor->range.from, 1000),
                  mebibyte};
        return webhook.enabled() ? buffer_->space(DeliveryBuffer::QueueKind::first_attempts)
                                 : PageSize{0, 0};
      };
      if (const PageSize size = space(); size.items > 0)
        read(tenant, webhook, *cursor, size, has_more);
      can_read_on = can_read_on || space().items > 0;
    }
    buffer_->add(DeliveryBuffer::QueueKind::first_attempts, {}, has_more);
    return can_read_on;
  }

  void read(const Tenant& tenant, const Webhook& webhook, LogCursor& cursor, PageSize space,
            bool has_more) {
    SequenceRange& range = cursor.range;
    const std::uint64_t left = std::min(range.end, last_readable_seq + 1) - range.from;
    const auto count =
        std::min({space.items + 2 * cursor.recently_skipped, PageSize().items, left});
    const EventLog::Page page = event_log->read(
        range.from, {count, space.bytes + (cursor.recently_skipped > 0 ? mebibyte : 0)});
    if (page.from > range.from) {
      note_error(fmt::format("Seq {} to {} were no longer kept", range.from, page.from - 1));
      report(logger, LogLevel::error, "subscription {}: {}", id_, progress.last_error());
    }
    range.from = std::min(page.from, range.end);
    cursor.recently_skipped = 0;
    std::vector<PendingDelivery> pending_deliveries;
    std::size_t bytes = 0;
    for (const EntryPtr& entry : page.entries) {
      if (entry->seq >= range.end || pending_deliveries.size() >= space.items ||
          bytes >= space.bytes)
        break;
      range.from = entry->seq + 1;
      const Filter& filter =
          range.replay == 0 ? filter_at(webhook, entry->seq) : current_filter(webhook);
      if (!matches_filter(tenant, webhook, filter,
                          {entry->event().type(), entry->event().source()})) {
        ++cursor.recently_skipped;
        continue;
      }
      PendingDelivery pending{entry};
      pending.delivery.set_replay(range.replay);
      cursor.unsettled.insert(cursor.unsettled.end(), entry->seq);
      bytes += entry->bytes().size();
      if (entry->seq < tenant.retention_horizon) {
        expire(std::move(pending));
      } else {
        pending_deliveries.push_back(std::move(pending));
      }
    }
    buffer_->add(DeliveryBuffer::QueueKind::first_attempts, std::move(pending_deliveries),
                 has_more);
  }

  void expire(PendingDelivery pending) {
    pending.next_state = DeliveryState::dead;
    pending.delivery.set_error("the log had to drop the event before it was delivered");
    add_result(std::move(pending));
  }

  // Returns when the next retry is due, or never if the buffer will wake the worker first.
  Deadline fill_from_retries() {
    retries_.poll_store(Clock::now());
    std::vector<PendingDelivery> due =
        retries_.take_due(buffer_->space(DeliveryBuffer::QueueKind::retries), now_millis());
    // Failures that could not be stored are retried from memory.
    const auto held = std::ranges::stable_partition(unstored_, [now = now_millis()](
                                                                   const PendingDelivery& pending) {
      return pending.next_state != DeliveryState::queued || pending.delivery.next_attempt() > now;
    });
    std::ranges::move(held, std::back_inserter(due));
    unstored_.erase(held.begin(), held.end());
    buffer_->add(DeliveryBuffer::QueueKind::retries, std::move(due), true);
    const std::optional<Millis> next_due = retries_.next_due();
    const bool has_space = buffer_->space(DeliveryBuffer::QueueKind::retries).items > 0;
    return next_due && has_space ? deadline_of(*next_due) : Deadline::max();
  }

  void add_result(PendingDelivery pending) {
    has_unsaved_results_ = true;
    if (pending.next_state) {
      ++counters_.failed_by_state.at(static_cast<std::size_t>(*pending.next_state));
      progress.set_failed(progress.failed() + 1);
      add_to_rate(*progress.mutable_failed_rate(), 1);
      if (pending.delivery.first_failure() == 0) pending.delivery.set_first_failure(now_millis());
      note_error(pending.delivery.error());
    }
    unstored_.push_back(std::move(pending));
  }

  void note_error(const std::string& error) {
    if (error != progress.last_error() && Clock::now() >= quiet_until_) {
      report(logger, LogLevel::warning, "subscription {}: {}", id_, error);
      quiet_until_ = deadline_after(10s);
    }
    progress.set_last_error(error);
    progress.set_last_error_at(now_millis());
  }

  void store_results(const Tenant& tenant) {
    for (PendingDelivery& pending : buffer_->take_finished()) add_result(std::move(pending));
    // A record that replaces another needs no more space.
    const auto ready = std::ranges::stable_partition(
        unstored_,
        [has_space = event_log->has_space_for_deliveries()](const PendingDelivery& pending) {
          return pending.next_state && pending.record_position == 0 && !has_space;
        });
    std::vector<DeliveryRecord> added;
    std::vector<std::uint64_t> removed;
    for (const PendingDelivery& pending : ready) {
      if (pending.next_state)
        added.push_back(
            make_delivery_record(*pending.next_state, pending.delivery, *pending.entry));
      if (pending.next_state == DeliveryState::queued) retries_.expect_new_records();
      if (pending.record_position != 0) removed.push_back(pending.record_position);
    }
    if (!added.empty() || !removed.empty()) event_log->update_deliveries(id_, added, removed);
    for (const PendingDelivery& pending : ready) {
      if (pending.record_position == 0)
        (pending.delivery.replay() == 0 ? live_ : replay_).unsettled.erase(pending.entry->seq);
    }
    // Every save writes all the remembered successes, so a tenant with many subscriptions keeps
    // fewer.
    note_successes({ready.begin(), ready.end()}, tenant.webhooks.size() <= 100 ? 100 : 10);
    unstored_.erase(ready.begin(), ready.end());
    note_position();
  }

  void note_successes(std::span<PendingDelivery> pending_deliveries, int remembered) {
    auto left = std::ranges::count(pending_deliveries, std::optional<DeliveryState>(),
                                   &PendingDelivery::next_state);
    if (left == 0) return;
    counters_.delivered += left;
    progress.set_delivered(progress.delivered() + left);
    add_to_rate(*progress.mutable_delivered_rate(), left);
    auto& recent = *progress.mutable_recent();
    for (PendingDelivery& pending : pending_deliveries) {
      if (pending.next_state || left-- > remembered) continue;
      describe_event(pending.delivery, *pending.entry);
      *recent.Add() = std::move(pending.delivery);
    }
    recent.DeleteSubrange(0, std::max(recent.size() - remembered, 0));
  }

  void note_position() {
    progress.set_next(live_.settled_before());
    if (replay_.range.replay == 0) return;
    progress.set_replay(replay_.range.replay);
    progress.set_replay_next(replay_.settled_before());
  }

  const std::string id_;
  Sender& sender_;
  Counters& counters_;
  const std::span<const std::chrono::milliseconds> retry_ladder_;
  std::shared_ptr<DeliveryBuffer> buffer_;
  RetryQueue retries_;
  LogCursor live_;
  LogCursor replay_;
  unsigned turn_ = 0;
  /// Finished deliveries whose results are not stored yet.
  std::vector<PendingDelivery> unstored_;
  std::uint64_t seen_requeues_ = 0;
  std::uint64_t seen_horizon_ = 0;
  bool has_unsaved_results_ = false;
  std::uint64_t saved_before_ = 0;
  Deadline quiet_until_;
};

}  // namespace

std::shared_ptr<Job> make_delivery_worker(const JobContext& context, const Tenant& tenant,
                                          const std::string& subscription, Sender& sender,
                                          Counters& counters,
                                          std::span<const std::chrono::milliseconds> retry_ladder) {
  return std::make_shared<DeliveryWorker>(context, tenant, subscription, sender, counters,
                                          retry_ladder);
}

}  // namespace busway::service
