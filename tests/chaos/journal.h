#pragma once

#include <chrono>
#include <cstdint>
#include <set>
#include <string>
#include <utility>
#include <vector>

// Each client writes a journal, a line at a time. `./dev upgrade` runs the released commit's
// clients too, which make the same events and write the lines S, C, R and T.
//
//   Publishers    S <first> <count>         a batch is about to be sent
//                 L <first> <count> <due>   a batch is about to be scheduled; in milliseconds
//                 C <first> <count>         it was confirmed
//   Members       B <now> <token> <thread>  a handler call begins; in nanoseconds
//                 R <publisher> <number> <channel> <checksum>   it handled this event
//                 F <publisher> <number> <channel> <checksum>   it failed for this event
//                 T <now> <sent>            it succeeded; <sent> is when its newest event was sent
namespace busway::chaos {

inline constexpr std::uint64_t channel_count = 3;
/// Each publisher has its own keys, and uses them in turn.
inline constexpr std::uint64_t keys_per_publisher = 200;

constexpr std::uint64_t channel_of(std::uint64_t number) { return number % 7 % channel_count; }
constexpr std::uint64_t key_of(std::uint64_t publisher, std::uint64_t number) {
  return publisher * keys_per_publisher + number % keys_per_publisher;
}
constexpr std::uint64_t checksum_of(std::uint64_t publisher, std::uint64_t number) {
  return (publisher * 7919 + number * 104'729) % 997;
}

/// The clock is the same in every process of a machine.
inline std::int64_t now_ns() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}
constexpr std::int64_t to_ms(std::int64_t nanoseconds) { return nanoseconds / 1'000'000; }
inline std::int64_t now_ms() { return to_ms(now_ns()); }

/// A publisher's number, and the event's.
using EventId = std::pair<std::uint64_t, std::uint64_t>;

struct GroupJournals {
  std::string name;
  /// It promises order by key, and fencing.
  bool ordered = true;
  bool only_channel_0 = false;
  std::vector<std::string> files{};
  /// Later events of their keys need not wait for these.
  std::set<EventId> dead_letters{};
};

struct FaultEnd {
  std::string fault;
  std::int64_t at_ms;
};

/// The time for which the process that writes a journal was stopped.
struct Freeze {
  std::string file;
  std::int64_t from_ns;
  std::int64_t until_ns;
};

/// All that the checker reads.
struct History {
  /// By publisher number.
  std::vector<std::string> publisher_files;
  std::vector<GroupJournals> groups;
  std::vector<FaultEnd> fault_ends;
  std::vector<Freeze> freezes;
};

}  // namespace busway::chaos
