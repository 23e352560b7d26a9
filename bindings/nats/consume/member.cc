#include "bindings/nats/consume/member.h"

#include "bindings/nats/group_state/group_expiry.h"
#include "bus/delivery/log.h"

namespace busway::nats {

using namespace std::chrono_literals;

namespace {

void describe_backlog(const Backlog& owed, const ParkingSummary& parked, SubscriberStats& stats) {
  stats.backlog = owed.events + parked.events;
  stats.parked_keys = parked.keys;
  stats.parked_events = parked.events;
  stats.last_error = parked.last_error;
  if (owed.oldest.is_set())
    stats.oldest_age = std::max(Time::now().to_chrono() - owed.oldest.to_chrono(), 0ns);
}

}  // namespace

Member::Member(SubscriberConfig subscriber_config, std::shared_ptr<Session> session)
    : Subscriber(std::move(subscriber_config), session->dead_letter_queue, /*drops_in_feed=*/true),
      session_(std::move(session)),
      membership_(session_->client, session_->peers, config()),
      pull_connection_(session_->client.borrow_connection()),
      puller_(pull_connection_, session_->client.layout().events_stream, membership_.consumer()),
      signal_(puller_),
      calls_(*session_, *this),
      watch_(*this, membership_, calls_, {&session_->client.connection(), &pull_connection_}),
      open_frames_(session_->client, puller_, membership_, calls_, config().named()),
      progress_(*session_, membership_, puller_, open_frames_, config().named()) {
  if (!config().named()) {
    begin_term(nullptr);
    // Such a subscriber may have no feeder thread, so its dispatcher must know it from the start.
    leader_->begin(session_->client.api());
    return;
  }
  mailbox_ = session_->open_mailbox(membership_.consumer());
  if (!config().options.exclusive)
    follower_ = std::make_unique<Follower>(*this, mailbox_, membership_.ack_wait());
  lease_ = std::make_unique<Lease>(session_->client, membership_.consumer(), membership_.ack_wait(),
                                   [this] { signal_.notify(); });
  mailbox_->receive_with([this](members::Message& message, const std::string& sender) {
    on_message(message, sender);
  });
  // The leader should know this member before an event of a channel that only it lists is
  // published.
  if (follower_ && !lease_->term()) {
    follower_->tend();
    follower_->await_leader(deadline_after(250ms));
  }
}

Member::~Member() {
  if (mailbox_) mailbox_->receive_with(nullptr);
}

void Member::on_message(members::Message& message, const std::string& sender) {
  if (message.has_lease_released()) lease_->check_now();
  if (const auto leading = leader()) leading->on_message(message, sender);
  if (follower_) follower_->on_message(message, sender);
}

std::shared_ptr<Leader> Member::leader() const {
  const MutexLock lock(mutex_);
  return leader_;
}

// Whatever this member has received and not handled goes back to the group when it leaves.
void Member::stop_for(const MissingKey& error) {
  if (lacks_key_.exchange(true)) return;
  workers().runner().set_last_error(error.what());
  log(*config().bus, LogLevel::error, "subscriber {} has stopped: {}", quote(config().name),
      error.what());
  halt();
}

void Member::feed() {
  if (leader_ && !leader_->is_replaced() && !lacks_key_) {
    try {
      leader_->feed();
    } catch (const MissingKey& error) {
      stop_for(error);
    }
    return;
  }
  if (lacks_key_) {
    if (!must_not_wait()) signal_.wait_until(deadline_after(50ms));
    return;
  }
  Deadline next_round = no_deadline;
  if (leader_ && leader_->recall_own_work()) end_term();
  // A member that cannot lead now must not keep the lease from those that can.
  lease_->set_competing(!leader_ && !halted());
  if (leader_) {
    next_round = deadline_after(5ms);
  } else if (auto term = lease_->term(); term && !halted()) {
    begin_term(std::move(term));
    return;
  } else if (follower_) {
    next_round = follower_->tend();
  }
  if (!must_not_wait()) signal_.wait_until(next_round);
}

void Member::begin_term(std::shared_ptr<const Term> term) {
  if (follower_) follower_->stop();
  auto leading =
      std::make_shared<Leader>(Leader::Parts{*this, session_->client, membership_, puller_, signal_,
                                             calls_, watch_, open_frames_},
                               std::move(term), follower_ ? mailbox_.get() : nullptr);
  const MutexLock lock(mutex_);
  leader_ = std::move(leading);
}

void Member::end_term() {
  leader_->end();
  const MutexLock lock(mutex_);
  leader_.reset();
}

void Member::tick() {
  try {
    session_->client.codec().require_key();
  } catch (const MissingKey& error) {
    stop_for(error);
  }
  if (const auto leading = leader()) leading->tick();
}

void Member::leave() {
  NamespaceClient& client = session_->client;
  if (follower_) follower_->stop();
  // The next leader can begin while this member is still counting, so it counts first.
  const std::uint64_t left = unfinished();
  {
    const MutexLock lock(mutex_);
    left_unfinished_ = left;
  }
  if (leader_) {
    leader_->recall_own_work();
    // Followers that still have work may start handlers until their permits have expired.
    if (!leader_->recall_followers(std::max(give_up_at(), deadline_after(1s)))) lease_->abandon();
    end_term();
  }
  if (lease_) {
    mailbox_->receive_with(nullptr);
    if (client.connection().connected()) {
      calls_.attempt(1s, [&](const jetstream::Api& api) {
        renew_expiry(client, api, membership_.consumer());
      });
    }
    const bool has_led = lease_->term() != nullptr;
    lease_.reset();
    members::Message released;
    released.mutable_lease_released();
    if (has_led) mailbox_->send_to_group(released);
    client.connection().flush(1s);
  } else if (client.connection().connected()) {
    // If this fails, the consumer expires by itself, and any bus then deletes the dead letters.
    calls_.attempt(2s, [&](const jetstream::Api& api) {
      api.delete_consumer(client.layout().events_stream, membership_.consumer());
      session_->dead_letters.remove_all(api, membership_.consumer());
    });
  }
  membership_.leave();
  client.give_back(pull_connection_);
  session_->exit(*this);
}

std::optional<ParkingSummary> Member::parking_summary(std::chrono::milliseconds timeout) {
  const auto leading = leader();
  if (leading && leading->has_begun()) return leading->dispatcher().parking_summary();
  return config().named() ? progress_.stored_parking(timeout) : ParkingSummary();
}

bool Member::wait_caught_up(Deadline deadline, bool with_other_buses) {
  const CallContext context{deadline, workers().stop_token()};
  if (!progress_.wait_settled(context, with_other_buses)) return false;
  // Without a group, parked events are only in this process, so they count as accepted.
  if (!with_other_buses && config().named()) return true;
  while (!halted() && parking_summary(1s).value_or(ParkingSummary{.events = 1}).events > 0) {
    if (!context.pause(10ms)) return halted();
  }
  return true;
}

void Member::finish_accepted(Deadline deadline) {
  session_->publisher.wait_sent({deadline});
  wait_caught_up(deadline, /*with_other_buses=*/false);
}

std::uint64_t Member::unfinished() {
  if (const MutexLock lock(mutex_); left_unfinished_) return *left_unfinished_;
  const std::uint64_t accepted_through = session_->publisher.last_sequence();
  if (accepted_through == 0) return 0;
  const auto leading = leader();
  return progress_.backlog(accepted_through, leading ? leading->waiting_events() : 0, 1s).events +
         parking_summary(1s).value_or(ParkingSummary()).events;
}

void Member::report(SubscriberStats& stats) {
  stats.gaps = watch_.gaps();
  if (ended()) return;
  const auto leading = leader();
  const Backlog owed = progress_.backlog(std::numeric_limits<std::uint64_t>::max(),
                                         leading ? leading->waiting_events() : 0, 5s);
  describe_backlog(owed, parking_summary(5s).value_or(ParkingSummary()), stats);
}

bool Member::estimate(SubscriberStats& stats) {
  const auto leading = leader();
  if (!leading || !leading->has_begun()) return false;
  describe_backlog(progress_.estimate_backlog(leading->waiting_events()),
                   leading->dispatcher().parking_summary(), stats);
  return true;
}

}  // namespace busway::nats
