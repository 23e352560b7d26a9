#include "bindings/nats/group_state/peer_discovery.h"

#include "base/text.h"

namespace busway::nats {

using namespace std::chrono_literals;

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
  return client_.connection().request({prefix_ + consumer + ".anyone"}, 300ms).message.has_value();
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
