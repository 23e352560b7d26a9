#include "bindings/nats/consume/leader.h"

#include <thread>

#include "base/pattern.h"
#include "bindings/nats/group_state/parked_keys.h"

namespace busway::nats {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t events_for_one_batch_call = 1024;

std::unique_ptr<StoredParking> make_parking_store(const Leader::Parts& parts,
                                                  const std::shared_ptr<const Term>& term) {
  if (!term) return nullptr;
  return std::make_unique<StoredParking>(parts.client, parts.membership.consumer(), term,
                                         [&calls = parts.calls] { return calls.context(3s); });
}

}  // namespace

Leader::Leader(const Parts& parts, std::shared_ptr<const Term> term, Mailbox* mailbox)
    : parts_(parts),
      options_(parts.member.config().options),
      term_(std::move(term)),
      parking_store_(make_parking_store(parts, term_)),
      dispatcher_({.unclaimed_timeout = parts.client.options().jetstream.unclaimed_timeout,
                   .store = parking_store_.get(),
                   .permit = term_ ? std::shared_ptr<const Permit>(term_, &term_->permit) : nullptr,
                   .epoch = term_ ? term_->epoch : 0}),
      followers_(mailbox == nullptr ? nullptr
                                    : std::make_unique<RemoteMembers>(dispatcher_, *mailbox, *term_,
                                                                      parts.membership.ack_wait())),
      fetcher_(parts.client, parts.puller, parts.membership, parts.calls,
               [this](std::string_view channel, const jetstream::MessageId& after) {
                 return parts_.membership.expects(channel, after) &&
                        (matches_any(parts_.member.config().channels, channel) ||
                         dispatcher_.anyone_takes(channel));
               }),
      admission_(parts.member, dispatcher_, parts.puller, parts.membership, parts.open_frames,
                 parts.calls) {
  dispatcher_.set_leader(&parts.member);
}

void Leader::begin(const jetstream::Api& api) {
  parts_.membership.reload(api);
  dispatcher_.set_ordered(parts_.membership.is_ordered());
  fetcher_.resume(api);
  if (term_) admission_.resume(api, term_->follows_crash);
  if (term_) dispatcher_.restore_parked(term_->follows_crash);
  has_begun_ = true;
  // Requests may have been stored while no member ran.
  parts_.membership.peer().group_changed = term_ != nullptr;
  dispatcher_.add_member(parts_.member.workers(), parts_.member.config().profile());
  if (followers_) followers_->open();
  if (followers_ && !parts_.membership.lists_every_channel()) pulls_from_ = deadline_after(200ms);
}

void Leader::reload_group(const jetstream::Api& api) {
  parts_.membership.reload(api);
  dispatcher_.set_ordered(parts_.membership.is_ordered());
  ParkedKeys(parts_.client, parts_.membership.consumer())
      .take_requests(api, [&](std::string_view key, ParkedKeyAction action) {
        dispatcher_.act_on_parked_key(key, action);
      });
}

bool Leader::is_ready() {
  Subscriber& member = parts_.member;
  if (has_begun_ && member.halted() && !std::exchange(has_paused_, true)) {
    dispatcher_.pause_member(member.workers());
    member.workers().recall();
  }
  if (!may_act()) return false;
  if (has_begun_ || member.halted()) return has_begun_;
  // `attempt` would try again for ever, while a member that has the key could lead.
  std::exception_ptr missing_key;
  parts_.calls.attempt(2s, [&](const jetstream::Api& api) {
    try {
      begin(api);
    } catch (const MissingKey&) {
      missing_key = std::current_exception();
    }
  });
  if (missing_key) std::rethrow_exception(missing_key);
  return has_begun_;
}

void Leader::follow_changes() {
  if (parts_.watch.check(parts_.puller.take_suspicion())) {
    parts_.puller.forget_all();
    fetcher_.assembler().clear();
    admission_.clear();
  }
  std::atomic<bool>& group_changed = parts_.membership.peer().group_changed;
  if (group_changed && parts_.client.connection().connected() && group_changed.exchange(false) &&
      !parts_.calls.attempt(1s, [&](const jetstream::Api& api) { reload_group(api); })) {
    group_changed = true;
  }
}

void Leader::feed() {
  const Subscriber& member = parts_.member;
  if (!is_ready()) {
    if (!member.must_not_wait()) parts_.signal.wait_until(deadline_after(50ms));
    return;
  }
  follow_changes();
  if (poison_search_ && !member.halted() && poison_search_->advance()) poison_search_.reset();
  const Dispatcher::Demand demand = dispatcher_.tend(is_crowded_);
  if (parts_.open_frames.acknowledge_finished()) parts_.watch.note_progress();
  if (has_every_checkpointed_frame())
    parts_.open_frames.erase_old_checkpoints(/*is_leaving=*/false);
  const bool was_crowded =
      std::exchange(is_crowded_, demand.open > options_.queue_events / 2 ||
                                     parts_.open_frames.bytes() > options_.queue_bytes / 2);

  const std::size_t wanted = events_to_hold(demand);
  // A lone worker takes one batch at a time, so that each is acknowledged as soon as it can be.
  const bool may_dispatch = wanted > 0 && (!member.worker_feeds() || demand.open == 0);
  Deadline wait_until =
      std::min(demand.next_tend, deadline_after(parts_.watch.is_in_doubt() || term_ ? 100ms : 1s));
  if (poison_search_) wait_until = std::min(wait_until, deadline_after(1ms));
  if (member.must_not_wait() || (is_crowded_ && !was_crowded) ||
      (may_dispatch && fetcher_.assembler().has_ready() && !admission_.is_stalled())) {
    wait_until = {};
  }
  fetcher_.request(wanted);
  if (wanted == 0 && !fetcher_.is_incomplete() && wait_until != Deadline()) {
    parts_.signal.wait_until(wait_until);
    return;
  }
  fetcher_.receive(parts_.signal, wait_until);
  if (may_dispatch && may_act()) dispatch_ready(wanted);
  waiting_events_.store(fetcher_.assembler().events(), std::memory_order_relaxed);
}

bool Leader::has_every_checkpointed_frame() {
  if (!has_seen_all_redeliveries_) {
    has_seen_all_redeliveries_ =
        !fetcher_.is_incomplete() && !admission_.is_stalled() &&
        (admission_.is_past_checkpoints() ||
         (parts_.puller.quiet_for() > 1s && !fetcher_.assembler().has_ready()));
  }
  return has_seen_all_redeliveries_ && !poison_search_ && !admission_.awaits_checkpointed_frame() &&
         !admission_.is_stalled();
}

std::size_t Leader::events_to_hold(const Dispatcher::Demand& demand) const {
  if (poison_search_ || (pulls_from_ != Deadline() && Clock::now() < pulls_from_)) return 0;
  if (options_.when_full == WhenFull::drop && !parts_.member.halted())
    return std::numeric_limits<std::int32_t>::max();
  return parts_.open_frames.bytes() < options_.queue_bytes ? demand.events : 0;
}

void Leader::dispatch_ready(std::size_t wanted) {
  const bool gathers = bool(parts_.member.config().handlers[0].many);
  do {
    std::list<FrameBatch> taken =
        admission_.take(fetcher_.assembler(), gathers ? events_for_one_batch_call : 1);
    if (taken.empty()) return;
    if (options_.when_full == WhenFull::drop) drop_overflow(taken.front());
    FrameBatch& batch = parts_.open_frames.add(taken);
    if (batch.may_have_poison) {
      poison_search_.emplace(batch, parts_.member, dispatcher_, parts_.open_frames, parts_.calls);
      return;
    }
    wanted -= std::min(wanted, batch.size());
    // The next frames travel while these are handled.
    if (!fetcher_.assembler().has_ready()) fetcher_.request(wanted);
    dispatcher_.add(batch.batch, 0, batch.size(), batch.leader_takes_all);
  } while (wanted > 0 && !parts_.member.worker_feeds() && fetcher_.assembler().has_ready());
}

void Leader::drop_overflow(FrameBatch& batch) {
  const std::uint64_t queued = parts_.open_frames.count_unsettled().events;
  std::uint64_t space =
      parts_.open_frames.bytes() < options_.queue_bytes
          ? options_.queue_events - std::min<std::uint64_t>(queued, options_.queue_events)
          : 0;
  for (std::size_t i = 0; i < batch.size(); ++i) {
    if (batch.batch.is_settled(i)) continue;
    if (space > 0) {
      --space;
    } else {
      batch.batch.settle(i);
      parts_.member.workers().runner().count_dropped(1);
    }
  }
}

bool Leader::recall_own_work() {
  WorkerPool& workers = parts_.member.workers();
  dispatcher_.stop();
  parts_.member.set_sequential(false);
  workers.recall();
  workers.cancel_completions();
  return !dispatcher_.has_open_assignments(&workers);
}

bool Leader::recall_followers(Deadline deadline) {
  if (followers_) followers_->recall();
  while (dispatcher_.has_open_assignments()) {
    if (Clock::now() >= deadline || is_replaced()) return false;
    std::this_thread::sleep_for(1ms);
  }
  return true;
}

void Leader::end() {
  if (followers_) followers_->close();
  if (has_begun_ && may_act() && parts_.client.connection().connected()) {
    parts_.calls.attempt(3s, [&](const jetstream::Api&) { dispatcher_.flush_parking(); });
    parts_.open_frames.acknowledge_finished();
    if (has_every_checkpointed_frame())
      parts_.open_frames.erase_old_checkpoints(/*is_leaving=*/true);
  }
  dispatcher_.set_leader(nullptr);
  poison_search_.reset();
  parts_.open_frames.give_back_all();
  waiting_events_ = 0;
}

void Leader::on_message(members::Message& message, const std::string& sender) {
  if (followers_) followers_->on_message(message, sender);
}

void Leader::tick() {
  if (followers_) followers_->remove_silent();
  if (!may_act()) return;
  parts_.open_frames.checkpoint_slow_batches();
  parts_.puller.keep_alive(parts_.membership.ack_wait() / 8);
  if (!term_) parts_.puller.keep_consumer();
}

}  // namespace busway::nats
