#include "service/webhooks/delivery_worker.h"

#include "bus/delivery/log.h"
#include "service/config/subscription_filter.h"
#include "service/jobs/log_retention.h"
#include "service/webhooks/delivery_buffer.h"
#include "service/webhooks/delivery_record_quota.h"
#include "service/webhooks/due_retries.h"
#include "service/webhooks/log_cursor.h"
#include "service/webhooks/redrive_and_purge.h"
#include "service/webhooks/retry_schedule.h"

namespace busway::service {
namespace {

// While there is no space for its delivery records, failures wait in memory. With this many
// waiting, the worker stops reading the log.
constexpr std::size_t max_unstored = 64;
constexpr auto unstored_poll_interval = 500ms;
// A crash repeats the work since the last save. If nothing was sent, that is only reading, so the
// longer interval applies.
constexpr std::chrono::milliseconds save_interval = 200ms;
constexpr std::chrono::milliseconds idle_save_interval = 5s;
// With more deliveries unsettled, listing the settled ranges at every step would be slow.
constexpr std::size_t few_unsettled = 128;
constexpr auto trim_poll_interval = 20ms;
// A trim can keep failing, for example on a full disk, which the worker's progress would relieve.
constexpr auto longest_wait_for_trim = 5s;

using QueueKind = DeliveryOutlet::QueueKind;

class DeliveryWorker final : public Job, public DeliveryOutlet::Owner {
 public:
  DeliveryWorker(const JobContext& context, const Tenant& tenant, const std::string& subscription,
                 Sender& sender, PullRouter& pulls, Counters& counters,
                 const ServiceOptions& options)
      : Job(context, tenant, subscription),
        id_(subscription),
        progress_store_(context.progress_store),
        sender_(sender),
        pulls_(pulls),
        counters_(counters),
        options_(options),
        retries_(event_log->store(), subscription),
        record_quota_(*event_log, subscription) {}

 private:
  [[nodiscard]] bool may_send() const override { return is_active(); }
  void wake_by(Deadline time) override { wake_at(time); }
  [[nodiscard]] bool exists_in(const Tenant& tenant) const override {
    return tenant.webhooks.contains(id_);
  }

  void begin(const Tenant& tenant) override {
    const Webhook& webhook = *tenant.webhooks.at(id_);
    const std::shared_ptr<DeliveryOutlet::Owner> self(shared_from_this(), this);
    if (is_pulled(webhook)) {
      buffer_ = pulls_.open(tenant, id_, self);
    } else {
      buffer_ = std::make_shared<DeliveryBuffer>(
          config, sender_, counters_, EndpointPolicy(options_.retry_ladder, progress.endpoint()),
          tenant_id, id_, self);
    }
    if (webhook.ordered()) retries_.keep_order(order_.emplace());
    live_.range = backlog_ranges(webhook, progress).front();
    live_.load_settled_ranges(progress);
  }

  Deadline work(const Tenant& tenant) override {
    const Webhook& webhook = *tenant.webhooks.at(id_);
    if (!tenant.secrets.at(id_)->signing && !is_pulled(webhook))
      note_error("no master key of the node that delivers opens the secret");
    if (std::exchange(seen_requeues_, webhook.requeues()) != webhook.requeues()) {
      retries_.expect_new_records();
      record_quota_.forget();
    }
    if (std::exchange(seen_resumed_, webhook.resumed()) != webhook.resumed()) buffer_->resume();
    // Any record may be the first of its subject, so all must be known before anything goes out.
    if (order_ && !retries_.has_read_all()) {
      retries_.poll_store(Clock::now());
      return {};
    }
    // This comes first, so that nothing more is read while results cannot be stored.
    collect_results(webhook);
    store_results(tenant);
    choose_replay(webhook);
    note_memory();
    const bool can_read_on = fill_from_log(tenant, webhook);
    Deadline next = webhook.enabled() ? fill_from_retries(tenant) : no_deadline;
    note_memory();
    next = std::min(next, buffer_->offer(webhook));
    if (std::exchange(has_more_to_do_, false)) next = {};
    if (!unstored_.empty()) next = std::min(next, deadline_after(unstored_poll_interval));
    if (awaited_log_first_ != 0) next = std::min(next, deadline_after(trim_poll_interval));
    note_position();
    if (live_.unsettled.size() < few_unsettled || Clock::now() >= next_listing_) {
      live_.save_settled_ranges(progress);
      next_listing_ = deadline_after(save_interval / 2);
    }
    // The overflow keeps its blocks until the saved position has passed them.
    const bool is_urgent =
        has_unsaved_results_ || (tenant.overflow && saved_before_ < event_log->stats().first);
    const Deadline next_save = save(is_urgent ? save_interval : idle_save_interval);
    if (next_save == no_deadline) {
      has_unsaved_results_ = false;
      saved_before_ = progress.next();
    }
    const bool replay_is_over =
        replay_.is_finished() && backlog_ranges(webhook, progress).size() > 1;
    if (can_read_on || replay_is_over) return {};
    return std::min({next, next_save, webhook.enabled() ? retries_.next_poll() : no_deadline});
  }

  bool wind_down(const Tenant& tenant) override {
    const bool is_quiet = buffer_->wind_down();
    collect_results(*tenant.webhooks.at(id_));
    store_results(tenant);
    live_.save_settled_ranges(progress);
    return is_quiet;
  }

  // The history is never behind the progress or the delivery records, so whoever reads those first
  // finds every attempt that they reflect.
  void before_save() override { flush_history(); }
  void flush_history() {
    if (std::exchange(has_unflushed_attempts_, false)) event_log->history().flush();
  }

  void note_memory() { is_memory_short_ = !buffer_->note_memory(order_ ? order_->bytes() : 0); }

  void choose_replay(const Webhook& webhook) {
    if (!replay_.is_finished() || webhook.replays().empty()) return;
    note_position();
    const std::vector<SequenceRange> backlog = backlog_ranges(webhook, progress);
    if (backlog.size() > 1) replay_ = {backlog[1]};
  }

  // True when it should be called again at once.
  bool fill_from_log(const Tenant& tenant, const Webhook& webhook) {
    live_.range.from = skip_unmatched(live_.range.from);
    if (awaited_log_first_ != 0 &&
        (event_log->refresh().first >= awaited_log_first_ || Clock::now() >= trim_deadline_)) {
      awaited_log_first_ = 0;
    }
    // The two cursors take turns at going first, since either can fill the buffer.
    const bool live_first = ++turn_ % 2 == 0;
    bool has_more = false;
    bool can_read_on = false;
    for (LogCursor* cursor : {live_first ? &live_ : &replay_, live_first ? &replay_ : &live_}) {
      const auto space = [&]() -> PageSize {
        if (cursor->range.from >= std::min(cursor->range.end, last_readable_seq + 1)) return {0, 0};
        has_more = true;
        if (unstored_.size() >= max_unstored || !webhook.enabled() || awaited_log_first_ != 0 ||
            (order_ && order_->is_full(is_memory_short_)))
          return {0, 0};
        return buffer_->space(QueueKind::first_attempts);
      };
      if (const PageSize size = space(); size.items > 0)
        read(tenant, webhook, *cursor, size, has_more);
      can_read_on = can_read_on || space().items > 0;
    }
    buffer_->add(QueueKind::first_attempts, {}, has_more);
    return can_read_on;
  }

  void read(const Tenant& tenant, const Webhook& webhook, LogCursor& cursor, PageSize space,
            bool has_more) {
    SequenceRange& range = cursor.range;
    const std::uint64_t end = std::min(range.end, last_readable_seq + 1);
    const auto count =
        std::min({space.items + 2 * cursor.recently_skipped, PageSize().items, end - range.from});
    const Overflow::Page page = read_backlog(
        tenant, range.from, {count, space.bytes + (cursor.recently_skipped > 0 ? mebibyte : 0)});
    cursor.recently_skipped = 0;
    std::uint64_t next = page.next;
    std::vector<PendingDelivery> pending_deliveries;
    std::size_t bytes = 0;
    for (const EntryPtr& entry : page.entries) {
      if (entry->seq >= end || pending_deliveries.size() >= space.items || bytes >= space.bytes) {
        next = entry->seq;
        break;
      }
      if (cursor.was_settled_earlier(entry->seq) ||
          !matches_filter(tenant, webhook, filter_in(webhook, range, entry->seq),
                          {entry->event().type(), entry->event().source()}) ||
          (order_ && order_->has(SubjectPlace::of(entry->event(), entry->seq, range.replay)))) {
        ++cursor.recently_skipped;
        continue;
      }
      PendingDelivery& pending = pending_deliveries.emplace_back(PendingDelivery{entry});
      pending.delivery.set_replay(range.replay);
      pending.convert_payload(tenant);
      cursor.unsettled.insert(cursor.unsettled.end(), entry->seq);
      bytes += pending.bytes_in_memory();
    }
    range.from = std::min(next, end);
    pass_on(QueueKind::first_attempts, std::move(pending_deliveries), has_more);
  }

  void pass_on(QueueKind kind, std::vector<PendingDelivery> pending_deliveries, bool has_more) {
    if (order_) {
      for (PendingDelivery& pending : pending_deliveries) order_->add(std::move(pending));
      SubjectOrder::Moves moves = order_->take_moves();
      for (const SubjectPlace& place : moves.promoted) retries_.promote(place);
      has_more_to_do_ = has_more_to_do_ || !moves.to_store.empty();
      std::ranges::move(moves.to_store, std::back_inserter(unstored_));
      pending_deliveries = std::move(moves.ready);
    }
    buffer_->add(kind, std::move(pending_deliveries), has_more);
  }

  // Reads from the overflow if the log has been trimmed past `from`.
  Overflow::Page read_backlog(const Tenant& tenant, std::uint64_t from, PageSize size) {
    std::uint64_t log_first = event_log->stats().first;
    if (from >= log_first) {
      if (tenant.webhooks.at(id_)->skips_when_full() && !claim_log(tenant, from)) return {{}, from};
      EventLog::Page page = event_log->read(from, size);
      const std::uint64_t next = page.next();
      if (page.from == from) return {std::move(page.entries), next};
      log_first = page.from;
    }
    has_claimed_log_ = false;
    if (!tenant.overflow) {
      // The overflow may have been created since this step began.
      const ConfigSnapshotPtr snapshot = config.refresh();
      const Tenant* latest = snapshot->with_id(tenant_id);
      if (latest == nullptr || !latest->overflow) return {{}, log_first};
    }
    return event_log->overflow().read(id_, from, log_first);
  }

  // By its stored progress, a subscription that has just read all of its overflow may still look
  // full. This keeps retention from reporting the events that it reads next as skipped. Returns
  // false if the worker must first wait for a trim that has begun already.
  bool claim_log(const Tenant& tenant, std::uint64_t from) {
    if (has_claimed_log_) return true;
    progress.set_read_before(std::max(progress.read_before(), last_readable_seq + 1));
    save(0ms);
    const std::uint64_t trim_end = progress_of(progress_store_, tenant, retention_job).next();
    has_claimed_log_ = true;
    if (trim_end <= from) return true;
    awaited_log_first_ = trim_end;
    trim_deadline_ = deadline_after(longest_wait_for_trim);
    return false;
  }

  // Returns when the next retry is due, or never if the buffer will wake the worker first.
  Deadline fill_from_retries(const Tenant& tenant) {
    retries_.poll_store(Clock::now());
    const PageSize space = buffer_->space(QueueKind::retries);
    std::vector<PendingDelivery> due = retries_.take_due(tenant, space, now_millis());
    // Failures that could not be stored are retried from memory.
    const auto held = std::ranges::stable_partition(
        unstored_, [&, now = now_millis()](const PendingDelivery& pending) {
          return space.items == 0 || pending.next_state != DeliveryState::queued ||
                 pending.delivery.next_attempt() > now ||
                 (order_ && !order_->is_first(place_of(pending)));
        });
    std::ranges::move(held, std::back_inserter(due));
    unstored_.erase(held.begin(), held.end());
    pass_on(QueueKind::retries, std::move(due), false);
    const std::optional<Millis> next_due = retries_.next_due();
    const bool has_space = buffer_->space(QueueKind::retries).items > 0;
    if (!has_space || space.items == 0) buffer_->add(QueueKind::retries, {}, true);
    return next_due && has_space ? deadline_of(*next_due) : no_deadline;
  }

  void add_result(PendingDelivery pending) {
    has_unsaved_results_ = has_unflushed_attempts_ = true;
    if (event_log->history().add(id_, pending.unrecorded)) flush_history();
    pending.unrecorded.clear();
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

  void collect_results(const Webhook& webhook) {
    DeliveryOutlet::Results results = buffer_->take_results();
    for (PendingDelivery& pending : results.finished) {
      if (order_) order_->finish(pending);
      add_result(std::move(pending));
    }
    if (order_) pass_on(QueueKind::first_attempts, {}, true);
    const Millis failing_since = results.health.failing_since();
    if ((failing_since == 0) != (progress.endpoint().failing_since() == 0)) {
      report(logger, failing_since == 0 ? LogLevel::info : LogLevel::warning, "subscription {}: {}",
             id_,
             failing_since == 0 ? "its endpoint is back"
                                : "its endpoint is failing, and gets only probes");
    }
    *progress.mutable_endpoint() = std::move(results.health);
    if (!webhook.enabled()) return;
    if (results.is_gone) {
      suspend(webhook, "the endpoint answered 410");
    } else if (failing_since != 0 &&
               results.last_failure - std::max(failing_since, webhook.resumed()) >=
                   options_.suspend_after.count()) {
      suspend(webhook, "the endpoint has been failing since " + time_of(failing_since).to_string());
    }
  }

  void suspend(const Webhook& webhook, const std::string& reason) {
    bool is_suspended = false;
    change_subscription(config, {tenant_id}, id_, [&](Webhook& latest) {
      is_suspended = latest.enabled() && latest.resumed() == webhook.resumed();
      if (!is_suspended) return;
      latest.set_enabled(false);
      latest.set_suspension(reason);
    });
    if (is_suspended)
      report(logger, LogLevel::error, "subscription {}: suspended, because {}", id_, reason);
  }

  // Queues again the deliveries that died before their failures were known to be an outage.
  void requeue_after_outage_began() {
    auto& failures = *progress.mutable_endpoint()->mutable_to_requeue();
    if (failures.empty()) return;
    for (const stored::EndpointHealth::Failure& failure : failures) {
      const auto unstored = std::ranges::find_if(unstored_, [&](const PendingDelivery& pending) {
        return pending.next_state == DeliveryState::dead && pending.entry->seq == failure.seq() &&
               pending.delivery.replay() == failure.replay();
      });
      if (unstored == unstored_.end()) {
        requeue_dead_letter(*event_log, {id_, failure.seq(), failure.replay()});
        retries_.expect_new_records();
      } else {
        unstored->next_state = DeliveryState::queued;
        requeue_after_outage(unstored->delivery);
      }
    }
    buffer_->note_requeued(failures.size());
    failures.Clear();
  }

  void store_results(const Tenant& tenant) {
    requeue_after_outage_began();
    LogStats log = event_log->stats();
    for (PendingDelivery& pending : unstored_) {
      // A record that replaces another needs no more space.
      const bool replaces =
          pending.record_position != 0 && pending.next_state != DeliveryState::denied;
      pending.gets_record =
          pending.next_state &&
          (replaces || record_quota_.try_add(*pending.next_state, pending.entry->bytes().size(),
                                             tenant.webhooks.size(), log));
    }
    // A denied delivery is not owed, so it never waits for space.
    const auto ready = std::ranges::stable_partition(unstored_, [](const PendingDelivery& pending) {
      return pending.next_state && pending.next_state != DeliveryState::denied &&
             !pending.gets_record;
    });
    std::vector<DeliveryRecord> added;
    std::vector<std::uint64_t> removed;
    for (const PendingDelivery& pending : ready) {
      if (pending.next_state && pending.gets_record)
        added.push_back(
            make_delivery_record(*pending.next_state, pending.delivery, *pending.entry));
      if (pending.next_state == DeliveryState::queued) retries_.expect_new_records();
      if (pending.record_position != 0) removed.push_back(pending.record_position);
    }
    if (!added.empty() || !removed.empty()) {
      flush_history();
      event_log->update_deliveries(id_, added, removed);
    }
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
    progress.set_read_before(std::max(progress.read_before(), live_.range.from));
    if (replay_.range.replay == 0) return;
    progress.set_replay(replay_.range.replay);
    progress.set_replay_next(replay_.settled_before());
  }

  const std::string id_;
  KeyValueStore& progress_store_;
  Sender& sender_;
  PullRouter& pulls_;
  Counters& counters_;
  const ServiceOptions& options_;
  std::shared_ptr<DeliveryOutlet> buffer_;
  /// Only for an ordered subscription.
  std::optional<SubjectOrder> order_;
  bool has_more_to_do_ = false;
  DueRetries retries_;
  DeliveryRecordQuota record_quota_;
  LogCursor live_;
  LogCursor replay_;
  Deadline next_listing_;
  bool is_memory_short_ = false;
  unsigned turn_ = 0;
  /// Whether `claim_log` has run since the last read of the overflow.
  bool has_claimed_log_ = false;
  /// Unless this is 0, nothing is read until the log starts at this Seq, or until the deadline.
  std::uint64_t awaited_log_first_ = 0;
  Deadline trim_deadline_;
  /// Finished deliveries whose results are not stored yet.
  std::vector<PendingDelivery> unstored_;
  std::uint64_t seen_requeues_ = 0;
  Millis seen_resumed_ = 0;
  bool has_unsaved_results_ = false;
  bool has_unflushed_attempts_ = false;
  std::uint64_t saved_before_ = 0;
  Deadline quiet_until_;
};

}  // namespace

std::shared_ptr<Job> make_delivery_worker(const JobContext& context, const Tenant& tenant,
                                          const std::string& subscription, Sender& sender,
                                          PullRouter& pulls, Counters& counters,
                                          const ServiceOptions& options) {
  return std::make_shared<DeliveryWorker>(context, tenant, subscription, sender, pulls, counters,
                                          options);
}

}  // namespace busway::service
