#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "base/clock.h"
#include "base/text.h"
#include "bindings/nats/place.h"

namespace busway::nats {

/// Lets the members of a name hear of each other, over core NATS. Nothing here is stored, and a
/// lost message costs only time. Thread-safe.
class Presence {
 public:
  /// One local member, and what it has heard.
  class Seat {
   public:
    Seat(std::string consumer, std::vector<std::string> channels);

    /// When another working member last answered a question about the channel, or about none.
    [[nodiscard]] Clock::time_point last_answer(std::string_view channel = {}) const;
    void forget_answers_before(Clock::time_point time);

    /// A standby does not answer its fellows.
    std::atomic<bool> working = false;
    std::atomic<bool> name_changed = false;
    /// Trimming went past undelivered events, up to this sequence.
    std::atomic<std::uint64_t> gap_before = 0;

   private:
    friend class Presence;
    const std::string consumer_;
    const std::vector<std::string> channels_;
    const std::string id_;
    mutable std::mutex mutex_;
    std::map<std::string, Clock::time_point, std::less<>> answers_;
  };

  explicit Presence(Place& place);

  std::shared_ptr<Seat> sit(std::string consumer, std::vector<std::string> channels);

  void rise(const Seat& seat);

  /// Asks whether another member works: any, or one that lists the channel.
  void ask(const Seat& seat, std::string_view channel = {});
  /// Whether any member of the name is running, a standby included. It waits for an answer.
  [[nodiscard]] bool anyone_runs(const std::string& consumer);

  void announce_change(const std::string& consumer);
  void announce_gap(const std::string& consumer, std::uint64_t before);

 private:
  void say(std::string_view consumer, std::string_view verb, std::string_view text);
  void hear(const jetstream::Message& message);
  void hear_as(Seat& seat, std::string_view verb, const jetstream::Message& message);

  Place& place_;
  const std::string prefix_;
  std::mutex mutex_;
  std::multimap<std::string, std::weak_ptr<Seat>, std::less<>> seats_;
  jetstream::Listener listener_;
};

}  // namespace busway::nats
