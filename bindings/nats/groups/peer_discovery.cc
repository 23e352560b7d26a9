#include "bindings/nats/groups/peer_discovery.h"

#include <fmt/format.h>

#include "base/pattern.h"
#include "base/uuid.h"

namespace busway::nats {

using namespace std::chrono_literals;

PeerDiscovery::Peer::Peer(std::string consumer, std::vector<std::string> channels)
    : consumer_(std::move(consumer)), channels_(std::move(channels)), id_(random_token()) {}

Clock::time_point PeerDiscovery::Peer::last_answer(std::string_view channel) const {
  const std::scoped_lock lock(mutex_);
  const auto found = answers_.find(channel);
  return found == answers_.end() ? Clock::time_point::min() : found->second;
}

void PeerDiscovery::Peer::forget_answers_before(Clock::time_point time) {
  const std::scoped_lock lock(mutex_);
  std::erase_if(answers_, [&](const auto& answer) { return answer.second < time; });
}

PeerDiscovery::PeerDiscovery(NamespaceClient& client)
    : client_(client),
      prefix_(client.layout().members_prefix()),
      listener_(client.connection().listen(
          prefix_ + "*.*", [this](jetstream::Message message) { hear(message); })) {}

std::shared_ptr<PeerDiscovery::Peer> PeerDiscovery::join(std::string consumer,
                                                         std::vector<std::string> channels) {
  auto peer = std::make_shared<Peer>(consumer, std::move(channels));
  const std::scoped_lock lock(mutex_);
  peers_by_group_.emplace(std::move(consumer), peer);
  return peer;
}

void PeerDiscovery::leave(const Peer& peer) {
  const std::scoped_lock lock(mutex_);
  std::erase_if(peers_by_group_, [&](const auto& entry) {
    return entry.second.expired() || entry.second.lock().get() == &peer;
  });
}

void PeerDiscovery::ask(const Peer& peer, std::string_view channel) {
  say(peer.consumer_, "who", fmt::format("{} {}", peer.id_, channel));
}

bool PeerDiscovery::anyone_runs(const std::string& consumer) {
  return client_.connection().request({prefix_ + consumer + ".anyone"}, 300ms).message.has_value();
}

void PeerDiscovery::announce_change(const std::string& consumer) { say(consumer, "changed", ""); }

void PeerDiscovery::announce_gap(const std::string& consumer, std::uint64_t before) {
  say(consumer, "gap", std::to_string(before));
}

void PeerDiscovery::say(std::string_view consumer, std::string_view verb, std::string_view text) {
  client_.connection().publish({fmt::format("{}{}.{}", prefix_, consumer, verb), text});
}

void PeerDiscovery::hear(const jetstream::Message& message) {
  std::string_view verb = message.subject().substr(prefix_.size());
  const std::string_view consumer = take_until(verb, '.');
  const std::scoped_lock lock(mutex_);
  const auto [first, last] = peers_by_group_.equal_range(consumer);
  for (auto entry = first; entry != last; ++entry) {
    if (const auto peer = entry->second.lock()) hear_as(*peer, verb, message);
  }
}

void PeerDiscovery::hear_as(Peer& peer, std::string_view verb, const jetstream::Message& message) {
  std::string_view channel = message.data();
  const std::string_view asker = take_until(channel, ' ');
  if (verb == "who" && asker != peer.id_ && peer.working &&
      (channel.empty() || matches_any(peer.channels_, channel))) {
    say(peer.consumer_, "here", message.data());
  } else if (verb == "here" && asker == peer.id_) {
    const std::scoped_lock lock(peer.mutex_);
    peer.answers_[std::string(channel)] = Clock::now();
  } else if (verb == "anyone" && !message.reply().empty()) {
    client_.connection().publish({std::string(message.reply()), "here"});
  } else if (verb == "changed") {
    peer.name_changed = true;
  } else if (verb == "gap") {
    peer.gap_before = parse_number<std::uint64_t>(message.data()).value_or(0);
  }
}

}  // namespace busway::nats
