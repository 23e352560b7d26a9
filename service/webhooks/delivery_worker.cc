#include "service/webhooks/delivery_worker.h"

#include <set>

#include "service/webhooks/delivery_records.h"
#include "service/webhooks/filter.h"
#include "service/webhooks/retry_queue.h"

namespace busway::service {
namespace {

// Failures that wait for the tenant's letters to have room, before the log is read no further.
constexpr std::size_t most_unfiled = 64;
// What a crash repeats. Where nothing was sent, it repeats only reading.
constexpr std::chrono::milliseconds save_interval = 200ms;
constexpr std::chrono::milliseconds idle_save_interval = 5s;

/// One pass over a stretch of the log.
struct Lane {
  SequenceRange range{};
  /// Read, and not yet delivered or stored as letters.
  std::set<std::uint64_t> open{};
  std::size_t lately_skipped = 0;

  [[nodiscard]] std::uint64_t settled_before() const {
    return open.empty() ? range.from : *open.begin();
  }
};

class DeliveryWorker final : public Job, public DeliveryBuffer::Keeper {
 public:
  DeliveryWorker(const JobContext& place, const Tenant& tenant, const std::string& subscription,
                 Sender& sender)
      : Job(place, tenant, subscription),
        id_(subscription),
        sender_(sender),
        retries_(event_log->store(), subscription) {}

 private:
  [[nodiscard]] bool may_send() const override { return is_on_duty(); }
  void attend_by(Deadline time) override { wake_at(time); }
  [[nodiscard]] bool exists_in(const Tenant& tenant) const override {
    return tenant.webhooks.contains(id_);
  }

  void begin(const Tenant& tenant) override {
    buffer_ = std::make_shared<DeliveryBuffer>(
        core, tenant_id, id_, std::shared_ptr<DeliveryBuffer::Keeper>(shared_from_this(), this));
    live_.range = ranges_owed(*tenant.webhooks.at(id_), progress).front();
  }

  Deadline work(const Tenant& tenant) override {
    const Webhook& webhook = *tenant.webhooks.at(id_);
    if (!tenant.secrets.at(id_)->signing)
      note_error("no master key of the node that delivers opens the secret");
    if (std::exchange(seen_requeues_, webhook.requeues()) != webhook.requeues())
      retries_.suspect_more();
    // First, so that nothing more is read while outcomes cannot be stored.
    settle(tenant);
    choose_replay(webhook);
    const std::size_t held = unfiled_.size();
    const bool can_read_on = fill_from_log(tenant, webhook) || unfiled_.size() > held;
    Deadline next = webhook.enabled() ? fill_from_letters() : Deadline::max();
    if (webhook.enabled() && buffer_->has_waiting()) {
      sender_.offer(buffer_);
      // The sender takes nothing while the directory is stale.
      next = std::min(next, deadline_after(buffer_->in_flight() == 0 ? 200ms : 2s));
    }
    note_position();
    const bool is_urgent = has_news_ || saved_before_ < tenant.horizon;
    const Deadline next_save = save(is_urgent ? save_interval : idle_save_interval);
    if (next_save == Deadline::max()) {
      has_news_ = false;
      saved_before_ = progress.next();
    }
    const bool replay_is_over = is_finished(replay_) && ranges_owed(webhook, progress).size() > 1;
    if (can_read_on || replay_is_over) return {};
    return std::min({next, next_save, webhook.enabled() ? retries_.next_look() : Deadline::max()});
  }

  bool wind_down(const Tenant& tenant) override {
    const bool is_quiet = buffer_->in_flight() == 0;
    settle(tenant);
    return is_quiet;
  }

  static bool is_finished(const Lane& lane) {
    return lane.open.empty() && lane.range.from >= lane.range.end;
  }

  void choose_replay(const Webhook& webhook) {
    if (!is_finished(replay_) || webhook.replays().empty()) return;
    note_position();
    const std::vector<SequenceRange> owed = ranges_owed(webhook, progress);
    if (owed.size() > 1) replay_ = {owed[1]};
  }

  // True when it should be called again at once.
  bool fill_from_log(const Tenant& tenant, const Webhook& webhook) {
    if (std::exchange(seen_horizon_, tenant.horizon) != tenant.horizon) {
      for (PendingDelivery& pending : buffer_->take_back_before(tenant.horizon))
        expire(std::move(pending));
    }
    // They take turns at going first, since one can use up the room.
    const bool live_first = ++turn_ % 2 == 0;
    bool has_more = false;
    bool can_read_on = false;
    for (Lane* lane : {live_first ? &live_ : &replay_, live_first ? &replay_ : &live_}) {
      const auto room = [&]() -> PageSize {
        if (lane->range.from >= std::min(lane->range.end, last_in_view + 1)) return {0, 0};
        has_more = true;
        if (unfiled_.size() >= most_unfiled) return {0, 0};
        if (lane->range.from < tenant.horizon)
          return {std::min<std::uint64_t>(tenant.horizon - lane->range.from, 1000), mebibyte};
        return webhook.enabled() ? buffer_->room(DeliveryBuffer::Side::fresh) : PageSize{0, 0};
      };
      if (const PageSize size = room(); size.items > 0)
        read(tenant, webhook, *lane, size, has_more);
      can_read_on = can_read_on || room().items > 0;
    }
    buffer_->add(DeliveryBuffer::Side::fresh, {}, has_more);
    return can_read_on;
  }

  void read(const Tenant& tenant, const Webhook& webhook, Lane& lane, PageSize room,
            bool has_more) {
    SequenceRange& range = lane.range;
    const std::uint64_t left = std::min(range.end, last_in_view + 1) - range.from;
    const auto count = std::min({room.items + 2 * lane.lately_skipped, PageSize().items, left});
    const EventLog::Page page =
        event_log->read(range.from, {count, room.bytes + (lane.lately_skipped > 0 ? mebibyte : 0)});
    if (page.from > range.from) {
      note_error(fmt::format("Seq {} to {} were no longer kept", range.from, page.from - 1));
      core.log(LogLevel::error, "subscription {}: {}", id_, progress.last_error());
    }
    range.from = std::min(page.from, range.end);
    lane.lately_skipped = 0;
    std::vector<PendingDelivery> pending_deliveries;
    std::size_t bytes = 0;
    for (const EntryPtr& entry : page.entries) {
      if (entry->seq >= range.end || pending_deliveries.size() >= room.items || bytes >= room.bytes)
        break;
      range.from = entry->seq + 1;
      const Filter& filter =
          range.replay == 0 ? filter_at(webhook, entry->seq) : present_filter(webhook);
      if (!takes(tenant, webhook, filter, {entry->event().type(), entry->event().source()})) {
        ++lane.lately_skipped;
        continue;
      }
      PendingDelivery pending{entry};
      pending.state.set_replay(range.replay);
      lane.open.insert(lane.open.end(), entry->seq);
      bytes += entry->bytes().size();
      if (entry->seq < tenant.horizon) {
        expire(std::move(pending));
      } else {
        pending_deliveries.push_back(std::move(pending));
      }
    }
    buffer_->add(DeliveryBuffer::Side::fresh, std::move(pending_deliveries), has_more);
  }

  void expire(PendingDelivery pending) {
    pending.next_state = DeliveryState::dead;
    pending.state.set_error("the log had to drop the event before it was delivered");
    take_in(std::move(pending));
  }

  // Returns when the next is due, unless the tray will tell.
  Deadline fill_from_letters() {
    retries_.look();
    std::vector<PendingDelivery> due =
        retries_.take_due(buffer_->room(DeliveryBuffer::Side::again));
    // Failures that could not be stored are retried from memory.
    const auto held = std::ranges::stable_partition(
        unfiled_, [now = now_millis()](const PendingDelivery& pending) {
          return pending.next_state != DeliveryState::queued || pending.state.next_attempt() > now;
        });
    std::ranges::move(held, std::back_inserter(due));
    unfiled_.erase(held.begin(), held.end());
    buffer_->add(DeliveryBuffer::Side::again, std::move(due), true);
    return buffer_->room(DeliveryBuffer::Side::again).items > 0 ? retries_.next_due()
                                                                : Deadline::max();
  }

  void take_in(PendingDelivery pending) {
    has_news_ = true;
    if (pending.next_state) {
      ++core.counters.shelved.at(static_cast<std::size_t>(*pending.next_state));
      progress.set_failed(progress.failed() + 1);
      add_to_rate(*progress.mutable_failed_rate(), 1);
      if (pending.state.first_failure() == 0) pending.state.set_first_failure(now_millis());
      note_error(pending.state.error());
    }
    unfiled_.push_back(std::move(pending));
  }

  void note_error(const std::string& error) {
    if (error != progress.last_error() && Clock::now() >= quiet_until_) {
      core.log(LogLevel::warning, "subscription {}: {}", id_, error);
      quiet_until_ = deadline_after(10s);
    }
    progress.set_last_error(error);
    progress.set_last_error_at(now_millis());
  }

  void settle(const Tenant& tenant) {
    for (PendingDelivery& pending : buffer_->take_finished()) take_in(std::move(pending));
    // A letter that replaces another needs no room.
    const auto ready = std::ranges::stable_partition(
        unfiled_, [has_room = event_log->has_room_for_letters()](const PendingDelivery& pending) {
          return pending.next_state && pending.letter == 0 && !has_room;
        });
    std::vector<DeliveryRecord> added;
    std::vector<std::uint64_t> removed;
    for (const PendingDelivery& pending : ready) {
      if (pending.next_state)
        added.push_back(make_letter(*pending.next_state, pending.state, *pending.entry));
      if (pending.next_state == DeliveryState::queued) retries_.suspect_more();
      if (pending.letter != 0) removed.push_back(pending.letter);
    }
    if (!added.empty() || !removed.empty()) event_log->update_deliveries(id_, added, removed);
    for (const PendingDelivery& pending : ready) {
      if (pending.letter == 0)
        (pending.state.replay() == 0 ? live_ : replay_).open.erase(pending.entry->seq);
    }
    // Every save stores them all again.
    note_successes({ready.begin(), ready.end()}, tenant.webhooks.size() <= 100 ? 100 : 10);
    unfiled_.erase(ready.begin(), ready.end());
    note_position();
  }

  void note_successes(std::span<PendingDelivery> pending_deliveries, int remembered) {
    auto left = std::ranges::count(pending_deliveries, std::optional<DeliveryState>(),
                                   &PendingDelivery::next_state);
    if (left == 0) return;
    core.counters.delivered += left;
    progress.set_delivered(progress.delivered() + left);
    add_to_rate(*progress.mutable_delivered_rate(), left);
    auto& recent = *progress.mutable_recent();
    for (PendingDelivery& pending : pending_deliveries) {
      if (pending.next_state || left-- > remembered) continue;
      describe_event(pending.state, *pending.entry);
      *recent.Add() = std::move(pending.state);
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
  std::shared_ptr<DeliveryBuffer> buffer_;
  RetryQueue retries_;
  Lane live_;
  Lane replay_;
  unsigned turn_ = 0;
  /// Finished, with what became of them not yet stored.
  std::vector<PendingDelivery> unfiled_;
  std::uint64_t seen_requeues_ = 0;
  std::uint64_t seen_horizon_ = 0;
  bool has_news_ = false;
  std::uint64_t saved_before_ = 0;
  Deadline quiet_until_;
};

}  // namespace

std::shared_ptr<Job> make_delivery_worker(const JobContext& place, const Tenant& tenant,
                                          const std::string& subscription, Sender& sender) {
  return std::make_shared<DeliveryWorker>(place, tenant, subscription, sender);
}

}  // namespace busway::service
