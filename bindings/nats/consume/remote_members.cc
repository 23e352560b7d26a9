#include "bindings/nats/consume/remote_members.h"

#include <algorithm>

#include "bindings/nats/consume/assignment_codec.h"

namespace busway::nats {

class RemoteMembers::RemoteMember final : public Executor {
 public:
  RemoteMember(Mailbox& mailbox, std::uint64_t epoch, std::string session, std::string own_address)
      : address(std::move(own_address)),
        mailbox_(mailbox),
        epoch_(epoch),
        session_(std::move(session)) {}

  void start(std::shared_ptr<Assignment> assignment) override {
    members::Message message;
    write_assignment(*assignment, *message.mutable_assignment());
    const MutexLock lock(mutex_);
    message.mutable_assignment()->set_number(++assignments_sent_);
    open_[assignments_sent_] = std::move(assignment);
    send_locked(message);
  }

  void on_result(const members::Result& result) {
    ++results_received;
    MutexLock lock(mutex_);
    const auto entry = open_.extract(result.number());
    lock.unlock();
    if (!entry) return;
    read_result(result, *entry.mapped());
    entry.mapped()->on_done(*entry.mapped());
  }

  void send(members::Message& message) {
    const MutexLock lock(mutex_);
    if (message.has_grant()) message.mutable_grant()->set_assignments_sent(assignments_sent_);
    send_locked(message);
  }

  // The lock of RemoteMembers guards these.
  const std::string address;
  Clock::time_point heard_at = Clock::now();
  std::uint64_t results_received = 0;

 private:
  void send_locked(members::Message& message) REQUIRES(mutex_) {
    message.set_epoch(epoch_);
    message.set_session(session_);
    mailbox_.send(address, message);
  }

  Mailbox& mailbox_;
  const std::uint64_t epoch_;
  const std::string session_;
  /// Taken after the dispatcher's lock.
  Mutex mutex_;
  std::uint64_t assignments_sent_ GUARDED_BY(mutex_) = 0;
  std::map<std::uint64_t, std::shared_ptr<Assignment>> open_ GUARDED_BY(mutex_);
};

RemoteMembers::RemoteMembers(Dispatcher& dispatcher, Mailbox& mailbox, const Term& term,
                             std::chrono::milliseconds ack_wait)
    : dispatcher_(dispatcher), mailbox_(mailbox), term_(term), longest_silence_(ack_wait * 3 / 4) {}

RemoteMembers::~RemoteMembers() = default;

void RemoteMembers::open() {
  const MutexLock lock(mutex_);
  is_open_ = true;
  members::Message message;
  message.set_epoch(term_.epoch);
  message.mutable_term_begun();
  mailbox_.send_to_group(message);
}

void RemoteMembers::on_message(members::Message& message, const std::string& sender) {
  const MutexLock lock(mutex_);
  if (!is_open_ || departed_.contains(message.session())) return;
  if (message.has_goodbye()) departed_[message.session()] = Clock::now();
  if (message.has_hello()) on_hello(message, sender);
  const auto member = members_.find(message.session());
  if (member == members_.end()) return;
  if (message.has_result() && message.epoch() == term_.epoch)
    member->second->on_result(message.result());
  if (message.has_goodbye()) remove(member, /*has_died=*/false);
}

void RemoteMembers::on_hello(const members::Message& message, const std::string& sender) {
  if (!term_.permit.is_valid()) return;
  const members::Hello& hello = message.hello();
  auto entry = members_.find(message.session());
  const bool is_new = entry == members_.end();
  if (is_new && (message.epoch() != 0 || hello.is_leaving())) {
    end_session(message.session(), sender);
    return;
  }
  if (is_new) {
    entry = members_
                .emplace(message.session(), std::make_unique<RemoteMember>(
                                                mailbox_, term_.epoch, message.session(), sender))
                .first;
  }
  RemoteMember& member = *entry->second;
  member.heard_at = Clock::now();
  const bool is_out_of_step = hello.results_sent() > member.results_received ||
                              (message.epoch() != 0 && message.epoch() != term_.epoch);
  if (hello.is_leaving() || is_out_of_step) dispatcher_.pause_member(member);
  if (is_out_of_step) {
    end_session(message.session(), sender);
    return;
  }
  // The permit ends no later than this leader's own, so it has expired before another can lead.
  members::Message answer;
  answer.mutable_grant()->set_hello_sent_at_nanos(hello.sent_at_nanos());
  answer.mutable_grant()->set_valid_for_nanos(
      std::chrono::nanoseconds(term_.permit.valid_until.load() - Clock::now()).count());
  member.send(answer);
  if (!is_new) return;
  dispatcher_.add_member(member, {.channels = {hello.channels().begin(), hello.channels().end()},
                                  .concurrency = std::max<std::size_t>(hello.concurrency(), 1),
                                  .takes_batches = hello.takes_batches(),
                                  .is_asynchronous = hello.is_asynchronous(),
                                  .is_remote = true});
}

void RemoteMembers::end_session(const std::string& session, const std::string& address) {
  members::Message message;
  message.set_session(session);
  message.mutable_end_session();
  mailbox_.send(address, message);
}

RemoteMembers::Members::iterator RemoteMembers::remove(Members::iterator member, bool has_died) {
  dispatcher_.remove_member(*member->second, has_died);
  return members_.erase(member);
}

void RemoteMembers::remove_silent() {
  const MutexLock lock(mutex_);
  const auto now = Clock::now();
  std::erase_if(departed_,
                [&](const auto& entry) { return now - entry.second > longest_silence_; });
  for (auto member = members_.begin(); member != members_.end();) {
    // While this leader is cut off, the silence says nothing about its followers.
    if (!term_.permit.is_valid()) member->second->heard_at = now;
    member = now - member->second->heard_at > longest_silence_ ? remove(member, /*has_died=*/true)
                                                               : std::next(member);
  }
}

void RemoteMembers::recall() {
  const MutexLock lock(mutex_);
  for (const auto& [session, member] : members_) {
    members::Message message;
    message.mutable_recall();
    member->send(message);
  }
}

void RemoteMembers::close() {
  const MutexLock lock(mutex_);
  is_open_ = false;
  for (auto member = members_.begin(); member != members_.end();) {
    end_session(member->first, member->second->address);
    member = remove(member, /*has_died=*/false);
  }
}

}  // namespace busway::nats
