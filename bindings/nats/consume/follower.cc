#include "bindings/nats/consume/follower.h"

#include "base/uuid.h"
#include "bindings/nats/consume/assignment_codec.h"

namespace busway::nats {

using namespace std::chrono_literals;

struct Follower::Session {
  explicit Session(std::shared_ptr<Mailbox> own_mailbox) : mailbox(std::move(own_mailbox)) {}

  [[nodiscard]] bool has_leader() const { return epoch != 0; }

  // The count and the sending are one step, so no Hello counts a result that is sent after it.
  void send(members::Message& message) {
    const MutexLock lock(mutex);
    message.set_epoch(epoch);
    message.set_session(id);
    if (message.has_result()) ++results_sent;
    if (message.has_hello()) message.mutable_hello()->set_results_sent(results_sent);
    if (has_leader()) {
      mailbox->send(leader, message);
    } else {
      mailbox->send_to_group(message);
    }
  }

  const std::shared_ptr<Mailbox> mailbox;
  const std::string id = random_token();
  Permit permit;
  std::atomic<std::size_t> open_assignments = 0;
  std::atomic<std::uint64_t> epoch = 0;
  Mutex mutex;
  std::string leader GUARDED_BY(mutex);
  std::uint64_t results_sent GUARDED_BY(mutex) = 0;
};

Follower::Follower(Subscriber& member, std::shared_ptr<Mailbox> mailbox,
                   std::chrono::milliseconds ack_wait)
    : member_(member), mailbox_(std::move(mailbox)), hello_interval_(ack_wait / 16) {}

void Follower::begin_session() {
  session_ = std::make_shared<Session>(mailbox_);
  assignments_received_ = 0;
  next_hello_ = {};
}

void Follower::end_session() {
  if (session_->permit.revoked.exchange(true)) return;
  next_hello_ = {};
  if (session_->open_assignments > 0) member_.workers().recall();
  member_.wake();
}

Deadline Follower::tend() {
  const MutexLock lock(mutex_);
  if (member_.halted() && !std::exchange(is_leaving_, true)) {
    next_hello_ = {};
    member_.workers().recall();
  }
  const bool is_ending = session_ && session_->permit.revoked;
  if (is_ending && session_->open_assignments > 0) member_.workers().cancel_completions();
  if (is_ending && session_->open_assignments == 0) {
    members::Message goodbye;
    goodbye.mutable_goodbye();
    session_->send(goodbye);
    session_.reset();
  }
  if (!session_ && is_leaving_) return no_deadline;
  if (!session_) begin_session();
  if (Clock::now() >= next_hello_) send_hello();
  return session_->permit.revoked ? deadline_after(5ms) : next_hello_;
}

void Follower::send_hello() {
  const auto now = Clock::now();
  members::Message message;
  members::Hello& hello = *message.mutable_hello();
  hello.set_sent_at_nanos(std::chrono::nanoseconds(now.time_since_epoch()).count());
  hello.set_is_leaving(is_leaving_ || session_->permit.revoked);
  // Asking the whole group now and then finds a leader whose TermBegun was lost.
  const bool is_unanswered = session_->has_leader() && now > session_->permit.valid_until.load();
  if (!session_->has_leader()) {
    const MemberProfile profile = member_.config().profile();
    for (const std::string& channel : profile.channels) hello.add_channels(channel);
    hello.set_concurrency(profile.concurrency);
    hello.set_takes_batches(profile.takes_batches);
    hello.set_is_asynchronous(profile.is_asynchronous);
  }
  session_->send(message);
  if (is_unanswered) mailbox_->send_to_group(message);
  next_hello_ = now + hello_interval_;
}

void Follower::await_leader(Deadline deadline) {
  MutexLock lock(mutex_);
  joined_.wait_until(lock, deadline,
                     [&]() REQUIRES(mutex_) { return session_ && session_->has_leader(); });
}

void Follower::on_message(members::Message& message, const std::string& sender) {
  const MutexLock lock(mutex_);
  if (!session_) return;
  if (message.has_term_begun() && message.epoch() != session_->epoch) {
    if (session_->has_leader()) {
      end_session();
    } else {
      send_hello();
    }
  }
  if (message.session() != session_->id) return;
  if (message.has_end_session()) end_session();
  if (message.has_grant()) on_grant(message, sender);
  if (message.epoch() != session_->epoch) return;
  if (message.has_assignment()) on_assignment(*message.mutable_assignment());
  if (message.has_recall()) member_.workers().recall();
}

void Follower::on_grant(const members::Message& message, const std::string& sender) {
  if (!session_->has_leader()) {
    const MutexLock lock(session_->mutex);
    session_->leader = sender;
    session_->epoch = message.epoch();
    joined_.notify_all();
  }
  if (message.epoch() != session_->epoch) return;
  const members::Grant& grant = message.grant();
  session_->permit.valid_until =
      Deadline(std::chrono::nanoseconds(grant.hello_sent_at_nanos() + grant.valid_for_nanos()));
  if (grant.assignments_sent() > assignments_received_) end_session();
}

void Follower::on_assignment(members::Assignment& message) {
  const std::shared_ptr<Assignment> assignment = read_assignment(message);
  if (!assignment) return;
  ++assignments_received_;
  ++session_->open_assignments;
  assignment->permit = {session_, &session_->permit};
  assignment->on_done = [session = session_, number = message.number()](Assignment& done) {
    members::Message result;
    result.mutable_result()->set_number(number);
    write_result(done, *result.mutable_result());
    session->send(result);
    --session->open_assignments;
  };
  if (!is_leaving_ && !session_->permit.revoked) {
    member_.workers().start(assignment);
    return;
  }
  // The leader learns this first, so that it does not send the same events again.
  send_hello();
  assignment->on_done(*assignment);
}

void Follower::stop() {
  const MutexLock lock(mutex_);
  if (!session_) return;
  end_session();
  member_.workers().cancel_completions();
  if (session_->open_assignments == 0) {
    members::Message goodbye;
    goodbye.mutable_goodbye();
    session_->send(goodbye);
  }
  session_.reset();
}

}  // namespace busway::nats
