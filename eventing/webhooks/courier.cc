#include "eventing/webhooks/courier.h"

#include <set>

#include "eventing/webhooks/filter.h"
#include "eventing/webhooks/letters.h"
#include "eventing/webhooks/retry_queue.h"

namespace busway::eventing {
namespace {

// Failures that wait for the tenant's letters to have room, before the log is read no further.
constexpr std::size_t most_unfiled = 64;
// What a crash repeats. Where nothing was sent, it repeats only reading.
constexpr std::chrono::milliseconds save_interval = 200ms;
constexpr std::chrono::milliseconds idle_save_interval = 5s;

/// One pass over a stretch of the log.
struct Lane {
  Stretch stretch{};
  /// Read, and not yet delivered or stored as letters.
  std::set<std::uint64_t> open{};
  std::size_t lately_skipped = 0;

  [[nodiscard]] std::uint64_t settled_before() const {
    return open.empty() ? stretch.from : *open.begin();
  }
};

class Courier final : public Job, public Tray::Keeper {
 public:
  Courier(const Workplace& place, const Tenant& tenant, const std::string& subscription,
          Sender& sender)
      : Job(place, tenant, subscription),
        id_(subscription),
        sender_(sender),
        retries_(journal->store(), subscription) {}

 private:
  [[nodiscard]] bool may_send() const override { return is_on_duty(); }
  void attend_by(Deadline time) override { wake_at(time); }
  [[nodiscard]] bool exists_in(const Tenant& tenant) const override {
    return tenant.hooks.contains(id_);
  }

  void begin(const Tenant& tenant) override {
    tray_ = std::make_shared<Tray>(core, tenant_id, id_,
                                   std::shared_ptr<Tray::Keeper>(shared_from_this(), this));
    live_.stretch = stretches_owed(*tenant.hooks.at(id_), progress).front();
  }

  Deadline work(const Tenant& tenant) override {
    const Hook& hook = *tenant.hooks.at(id_);
    if (!tenant.secrets.at(id_)->signing)
      note_error("no master key of the node that delivers opens the secret");
    if (std::exchange(seen_requeues_, hook.requeues()) != hook.requeues()) retries_.suspect_more();
    // First, so that nothing more is read while outcomes cannot be stored.
    settle(tenant);
    choose_replay(hook);
    const std::size_t held = unfiled_.size();
    const bool can_read_on = fill_from_log(tenant, hook) || unfiled_.size() > held;
    Deadline next = hook.enabled() ? fill_from_letters() : Deadline::max();
    if (hook.enabled() && tray_->has_waiting()) {
      sender_.offer(tray_);
      // The sender takes nothing while the directory is stale.
      next = std::min(next, deadline_after(tray_->in_flight() == 0 ? 200ms : 2s));
    }
    note_position();
    const bool is_urgent = has_news_ || saved_before_ < tenant.horizon;
    const Deadline next_save = save(is_urgent ? save_interval : idle_save_interval);
    if (next_save == Deadline::max()) {
      has_news_ = false;
      saved_before_ = progress.next();
    }
    const bool replay_is_over = is_finished(replay_) && stretches_owed(hook, progress).size() > 1;
    if (can_read_on || replay_is_over) return {};
    return std::min({next, next_save, hook.enabled() ? retries_.next_look() : Deadline::max()});
  }

  bool wind_down(const Tenant& tenant) override {
    const bool is_quiet = tray_->in_flight() == 0;
    settle(tenant);
    return is_quiet;
  }

  static bool is_finished(const Lane& lane) {
    return lane.open.empty() && lane.stretch.from >= lane.stretch.end;
  }

  void choose_replay(const Hook& hook) {
    if (!is_finished(replay_) || hook.replays().empty()) return;
    note_position();
    const std::vector<Stretch> owed = stretches_owed(hook, progress);
    if (owed.size() > 1) replay_ = {owed[1]};
  }

  // True when it should be called again at once.
  bool fill_from_log(const Tenant& tenant, const Hook& hook) {
    if (std::exchange(seen_horizon_, tenant.horizon) != tenant.horizon) {
      for (Parcel& parcel : tray_->take_back_before(tenant.horizon)) expire(std::move(parcel));
    }
    // They take turns at going first, since one can use up the room.
    const bool live_first = ++turn_ % 2 == 0;
    bool has_more = false;
    bool can_read_on = false;
    for (Lane* lane : {live_first ? &live_ : &replay_, live_first ? &replay_ : &live_}) {
      const auto room = [&]() -> PageSize {
        if (lane->stretch.from >= std::min(lane->stretch.end, last_in_view + 1)) return {0, 0};
        has_more = true;
        if (unfiled_.size() >= most_unfiled) return {0, 0};
        if (lane->stretch.from < tenant.horizon)
          return {std::min<std::uint64_t>(tenant.horizon - lane->stretch.from, 1000), mebibyte};
        return hook.enabled() ? tray_->room(Tray::Side::fresh) : PageSize{0, 0};
      };
      if (const PageSize size = room(); size.items > 0) read(tenant, hook, *lane, size, has_more);
      can_read_on = can_read_on || room().items > 0;
    }
    tray_->add(Tray::Side::fresh, {}, has_more);
    return can_read_on;
  }

  void read(const Tenant& tenant, const Hook& hook, Lane& lane, PageSize room, bool has_more) {
    Stretch& stretch = lane.stretch;
    const std::uint64_t left = std::min(stretch.end, last_in_view + 1) - stretch.from;
    const auto count = std::min({room.items + 2 * lane.lately_skipped, PageSize().items, left});
    const Journal::Page page =
        journal->read(stretch.from, {count, room.bytes + (lane.lately_skipped > 0 ? mebibyte : 0)});
    if (page.from > stretch.from) {
      note_error(fmt::format("Seq {} to {} were no longer kept", stretch.from, page.from - 1));
      core.log(LogLevel::error, "subscription {}: {}", id_, progress.last_error());
    }
    stretch.from = std::min(page.from, stretch.end);
    lane.lately_skipped = 0;
    std::vector<Parcel> parcels;
    std::size_t bytes = 0;
    for (const EntryPtr& entry : page.entries) {
      if (entry->seq >= stretch.end || parcels.size() >= room.items || bytes >= room.bytes) break;
      stretch.from = entry->seq + 1;
      const Filter& filter =
          stretch.replay == 0 ? filter_at(hook, entry->seq) : present_filter(hook);
      if (!takes(tenant, hook, filter, {entry->event().type(), entry->event().source()})) {
        ++lane.lately_skipped;
        continue;
      }
      Parcel parcel{entry};
      parcel.state.set_replay(stretch.replay);
      lane.open.insert(lane.open.end(), entry->seq);
      bytes += entry->bytes().size();
      if (entry->seq < tenant.horizon) {
        expire(std::move(parcel));
      } else {
        parcels.push_back(std::move(parcel));
      }
    }
    tray_->add(Tray::Side::fresh, std::move(parcels), has_more);
  }

  void expire(Parcel parcel) {
    parcel.shelf = Shelf::dead;
    parcel.state.set_error("the log had to drop the event before it was delivered");
    take_in(std::move(parcel));
  }

  // Returns when the next is due, unless the tray will tell.
  Deadline fill_from_letters() {
    retries_.look();
    std::vector<Parcel> due = retries_.take_due(tray_->room(Tray::Side::again));
    // Failures that could not be stored are retried from memory.
    const auto held =
        std::ranges::stable_partition(unfiled_, [now = now_millis()](const Parcel& parcel) {
          return parcel.shelf != Shelf::queued || parcel.state.next_attempt() > now;
        });
    std::ranges::move(held, std::back_inserter(due));
    unfiled_.erase(held.begin(), held.end());
    tray_->add(Tray::Side::again, std::move(due), true);
    return tray_->room(Tray::Side::again).items > 0 ? retries_.next_due() : Deadline::max();
  }

  void take_in(Parcel parcel) {
    has_news_ = true;
    if (parcel.shelf) {
      ++core.counters.shelved.at(static_cast<std::size_t>(*parcel.shelf));
      progress.set_failed(progress.failed() + 1);
      add_to_rate(*progress.mutable_failed_rate(), 1);
      if (parcel.state.first_failure() == 0) parcel.state.set_first_failure(now_millis());
      note_error(parcel.state.error());
    }
    unfiled_.push_back(std::move(parcel));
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
    for (Parcel& parcel : tray_->take_finished()) take_in(std::move(parcel));
    // A letter that replaces another needs no room.
    const auto ready = std::ranges::stable_partition(
        unfiled_, [has_room = journal->has_room_for_letters()](const Parcel& parcel) {
          return parcel.shelf && parcel.letter == 0 && !has_room;
        });
    std::vector<Letter> added;
    std::vector<std::uint64_t> removed;
    for (const Parcel& parcel : ready) {
      if (parcel.shelf) added.push_back(make_letter(*parcel.shelf, parcel.state, *parcel.entry));
      if (parcel.shelf == Shelf::queued) retries_.suspect_more();
      if (parcel.letter != 0) removed.push_back(parcel.letter);
    }
    if (!added.empty() || !removed.empty()) journal->refile(id_, added, removed);
    for (const Parcel& parcel : ready) {
      if (parcel.letter == 0)
        (parcel.state.replay() == 0 ? live_ : replay_).open.erase(parcel.entry->seq);
    }
    // Every save stores them all again.
    note_successes({ready.begin(), ready.end()}, tenant.hooks.size() <= 100 ? 100 : 10);
    unfiled_.erase(ready.begin(), ready.end());
    note_position();
  }

  void note_successes(std::span<Parcel> parcels, int remembered) {
    auto left = std::ranges::count(parcels, std::optional<Shelf>(), &Parcel::shelf);
    if (left == 0) return;
    core.counters.delivered += left;
    progress.set_delivered(progress.delivered() + left);
    add_to_rate(*progress.mutable_delivered_rate(), left);
    auto& recent = *progress.mutable_recent();
    for (Parcel& parcel : parcels) {
      if (parcel.shelf || left-- > remembered) continue;
      describe_event(parcel.state, *parcel.entry);
      *recent.Add() = std::move(parcel.state);
    }
    recent.DeleteSubrange(0, std::max(recent.size() - remembered, 0));
  }

  void note_position() {
    progress.set_next(live_.settled_before());
    if (replay_.stretch.replay == 0) return;
    progress.set_replay(replay_.stretch.replay);
    progress.set_replay_next(replay_.settled_before());
  }

  const std::string id_;
  Sender& sender_;
  std::shared_ptr<Tray> tray_;
  RetryQueue retries_;
  Lane live_;
  Lane replay_;
  unsigned turn_ = 0;
  /// Finished, with what became of them not yet stored.
  std::vector<Parcel> unfiled_;
  std::uint64_t seen_requeues_ = 0;
  std::uint64_t seen_horizon_ = 0;
  bool has_news_ = false;
  std::uint64_t saved_before_ = 0;
  Deadline quiet_until_;
};

}  // namespace

std::shared_ptr<Job> make_courier(const Workplace& place, const Tenant& tenant,
                                  const std::string& subscription, Sender& sender) {
  return std::make_shared<Courier>(place, tenant, subscription, sender);
}

}  // namespace busway::eventing
