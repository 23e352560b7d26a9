#include "bindings/nats/group_state/peer_discovery.h"

#include "base/text.h"
#include "jetstream/inbox.h"

namespace busway::nats {

using namespace std::chrono_literals;

constexpr auto time_to_answer = 300ms;

PeerDiscovery::PeerDiscovery(NamespaceClient& client)
    : client_(client),
      prefix_(client.layout().members_prefix()),
      listener_(client.connection().listen(
          prefix_ + "*.*", [this](jetstream::Message message) { on_message(message); })) {}

std::shared_ptr<PeerDiscovery::Peer> PeerDiscovery::join(std::string consumer) {
  auto peer = std::make_shared<Peer>();
  const MutexLock lock(mutex_);
  peers_by_group_.emplace(std::move(consumer), peer);
  return peer;
}

void PeerDiscovery::leave(const Peer& peer) {
  const MutexLock lock(mutex_);
  std::erase_if(peers_by_group_, [&](const auto& entry) {
    return entry.second.expired() || entry.second.lock().get() == &peer;
  });
}

bool PeerDiscovery::anyone_runs(const std::string& consumer) {
  return client_.connection()
      .request({prefix_ + consumer + ".anyone"}, time_to_answer)
      .message.has_value();
}

std::vector<std::size_t> PeerDiscovery::count_members(const std::vector<std::string>& consumers) {
  std::vector<std::size_t> counts(consumers.size());
  jetstream::Inbox inbox(client_.connection());
  inbox.open();
  for (std::size_t i = 0; i < consumers.size(); ++i) {
    client_.connection().publish(
        {prefix_ + consumers[i] + ".anyone", {}, {}, inbox.prefix() + std::to_string(i)});
  }
  client_.connection().flush(1s);
  for (const Deadline end = deadline_after(time_to_answer);;) {
    const jetstream::Reply reply = inbox.next(10ms);
    if (!reply.message && Clock::now() >= end) return counts;
    if (!reply.message || reply.message->data().empty()) continue;
    const auto index =
        parse_number<std::size_t>(reply.message->subject().substr(inbox.prefix().size()));
    if (index && *index < counts.size()) ++counts[*index];
  }
}

void PeerDiscovery::announce_change(const std::string& consumer) {
  client_.connection().publish({prefix_ + consumer + ".changed"});
}

void PeerDiscovery::announce_gap(const std::string& consumer, std::uint64_t before) {
  client_.connection().publish({prefix_ + consumer + ".gap", std::to_string(before)});
}

void PeerDiscovery::on_message(const jetstream::Message& message) {
  std::string_view kind = message.subject().substr(prefix_.size());
  const std::string_view consumer = take_until(kind, '.');
  const MutexLock lock(mutex_);
  const auto [first, last] = peers_by_group_.equal_range(consumer);
  for (auto entry = first; entry != last; ++entry) {
    const auto peer = entry->second.lock();
    if (!peer) continue;
    if (kind == "anyone" && !message.reply().empty()) {
      client_.connection().publish({std::string(message.reply()), "here"});
    } else if (kind == "changed") {
      peer->group_changed = true;
    } else if (kind == "gap") {
      peer->gap_before = parse_number<std::uint64_t>(message.data()).value_or(0);
    }
  }
}

}  // namespace busway::nats
