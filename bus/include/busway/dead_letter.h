#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include <busway/event.h>

namespace busway {

/// An event that a subscriber gave up on.
struct DeadLetter {
  /// Names the letter within its store. Later letters have larger IDs.
  std::uint64_t id = 0;
  /// Empty when the message could not be read as an event; `unreadable` then holds it.
  std::optional<Event> event{};
  std::string unreadable{};
  std::string subscriber{};
  std::string reason{};
  /// Where it arrived: the NATS subject, or in process the channel.
  std::string original_subject{};
  int attempts = 0;
  Time first_failure{};
  Time last_failure{};
};

/// Chooses dead letters. The conditions are ANDed, and the default chooses all.
struct DeadLetterQuery {
  std::string subscriber{};
  std::optional<std::uint64_t> id{};
  /// For paging: only letters after the one with this ID.
  std::uint64_t after = 0;
  /// The most to take, oldest first.
  std::optional<std::size_t> limit{};
  /// Only letters up to the one with this ID.
  std::optional<std::uint64_t> through{};
};

/// The rule for giving up. A maximum of 0 means never.
constexpr bool should_dead_letter(int attempts, int max_attempts) {
  return max_attempts > 0 && attempts >= max_attempts;
}

}  // namespace busway
