#include "bindings/nats/consume/session.h"

#include "base/thread.h"
#include "bindings/nats/consume/member.h"

namespace busway::nats {

using namespace std::chrono_literals;

Session::Session(Address address, const std::shared_ptr<const BusOptions>& options)
    : client(std::move(address), options),
      peers(client),
      dead_letters(client),
      dead_letter_queue(dead_letters, options),
      maintainer(client, peers, dead_letter_queue.tenant_budgets()),
      publisher(client, {[this] { maintainer.wake(); },
                         [this](const std::string& name) {
                           std::vector<std::shared_ptr<Subscriber>> found;
                           for (const auto& member : members()) {
                             if (member->config().name == name) found.push_back(member);
                           }
                           return found;
                         }}),
      schedule(client, publisher),
      ticker_(start_thread("busway-timer", [this](const std::stop_token& stop) { tick(stop); })) {
  maintainer.start(publisher);
}

Session::~Session() { maintainer.stop(); }

void Session::tick(const std::stop_token& stop) {
  while (sleep_until(Clock::now() + 100ms, stop)) {
    publisher.tick();
    schedule.tick();
    for (const auto& member : members()) member->tick();
  }
}

std::vector<std::shared_ptr<Member>> Session::members() {
  const MutexLock lock(mutex_);
  return members_;
}

std::shared_ptr<Mailbox> Session::open_mailbox(const std::string& consumer) {
  const MutexLock lock(mutex_);
  if (!mailboxes_) mailboxes_.emplace(client);
  return mailboxes_->open(consumer);
}

void Session::enter(const std::shared_ptr<Member>& member) {
  const MutexLock lock(mutex_);
  members_.push_back(member);
}

void Session::exit(const Member& member) {
  MutexLock lock(mutex_);
  std::erase_if(members_, [&](const auto& known) { return known.get() == &member; });
  const bool was_last = closed_ && members_.empty();
  lock.unlock();
  if (was_last) end();
}

void Session::end() {
  ticker_ = {};
  client.close();
}

std::uint64_t Session::close() {
  schedule.close();
  const std::uint64_t unpublished = publisher.close();
  maintainer.stop();
  MutexLock lock(mutex_);
  closed_ = true;
  const bool is_last = members_.empty();
  lock.unlock();
  if (is_last) end();
  return unpublished;
}

}  // namespace busway::nats
