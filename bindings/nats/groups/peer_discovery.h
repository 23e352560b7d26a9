#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "base/clock.h"
#include "base/text.h"
#include "bindings/nats/namespace/namespace_client.h"

namespace busway::nats {

/// Lets the members of a name hear of each other, over core NATS. Nothing here is stored, and a
/// lost message costs only time. Thread-safe.
class PeerDiscovery {
 public:
  /// One local member, and what it has heard.
  class Peer {
   public:
    Peer(std::string consumer, std::vector<std::string> channels);

    /// When another working member last answered a question about the channel, or about none.
    [[nodiscard]] Clock::time_point last_answer(std::string_view channel = {}) const;
    void forget_answers_before(Clock::time_point time);

    /// A standby does not answer its fellows.
    std::atomic<bool> working = false;
    std::atomic<bool> name_changed = false;
    /// Trimming went past undelivered events, up to this sequence.
    std::atomic<std::uint64_t> gap_before = 0;

   private:
    friend class PeerDiscovery;
    const std::string consumer_;
    const std::vector<std::string> channels_;
    const std::string id_;
    mutable std::mutex mutex_;
    std::map<std::string, Clock::time_point, std::less<>> answers_;
  };

  explicit PeerDiscovery(NamespaceClient& client);

  std::shared_ptr<Peer> join(std::string consumer, std::vector<std::string> channels);

  void leave(const Peer& peer);

  /// Asks whether another member works: any, or one that lists the channel.
  void ask(const Peer& peer, std::string_view channel = {});
  /// Whether any member of the name is running, a standby included. It waits for an answer.
  [[nodiscard]] bool anyone_runs(const std::string& consumer);

  void announce_change(const std::string& consumer);
  void announce_gap(const std::string& consumer, std::uint64_t before);

 private:
  void say(std::string_view consumer, std::string_view verb, std::string_view text);
  void hear(const jetstream::Message& message);
  void hear_as(Peer& peer, std::string_view verb, const jetstream::Message& message);

  NamespaceClient& client_;
  const std::string prefix_;
  std::mutex mutex_;
  std::multimap<std::string, std::weak_ptr<Peer>, std::less<>> peers_by_group_;
  jetstream::Listener listener_;
};

}  // namespace busway::nats
