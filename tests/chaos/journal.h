#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <vector>

// What the clients write down, a line at a time, and all that the checker reads.
//
//   Publishers    S <first> <count>      about to be sent
//                 C <first> <count>      confirmed
//   Subscribers   R <publisher> <number> <channel> <check>
//                 T <now> <sent>         ends a batch; <sent> is when its newest event was sent
namespace busway::chaos {

inline constexpr std::uint64_t channel_count = 3;

constexpr std::uint64_t channel_of(std::uint64_t number) { return number % 7 % channel_count; }
constexpr std::uint64_t check_of(std::uint64_t publisher, std::uint64_t number) {
  return (publisher * 7919 + number * 104'729) % 997;
}

/// The same in every process of a machine.
inline std::int64_t now_ms() {
  return std::chrono::floor<std::chrono::milliseconds>(std::chrono::steady_clock::now())
      .time_since_epoch()
      .count();
}

struct NameJournals {
  std::string name;
  /// It takes only channel 0.
  bool narrow;
  std::vector<std::string> files{};
};

struct Heal {
  std::string fault;
  std::int64_t at_ms;
};

struct Evidence {
  /// By publisher number.
  std::vector<std::string> publisher_files;
  std::vector<NameJournals> names;
  std::vector<Heal> heals;
};

}  // namespace busway::chaos
