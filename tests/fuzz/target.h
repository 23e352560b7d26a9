#pragma once

#include <optional>
#include <source_location>
#include <string>
#include <string_view>
#include <vector>

#include <busway/error.h>
#include <busway/event.h>

namespace busway::fuzz {

using Seeds = std::vector<std::string>;

struct Target {
  std::string_view name;
  void (*check)(std::string_view input);
  Seeds (*seeds)();
};

extern const Target envelopes, frames, cloud_events, times, patterns, names, signatures, schemas,
    descriptors, stored_data, journal_blocks;

/// Ends the run with a finding unless the property holds.
void expect(bool holds, std::source_location location = std::source_location::current());
void expect_equal(std::string_view a, std::string_view b,
                  std::source_location location = std::source_location::current());

/// Returns nothing if the call throws Error. Any other exception is a finding.
template <class Function>
auto unless_refused(Function call) -> std::optional<decltype(call())> {
  try {
    return call();
  } catch (const Error&) {
    return {};
  }
}

template <class Function>
bool is_accepted(Function call) {
  return unless_refused([&] { return call(), true; }).has_value();
}

/// Removes the first byte, which chooses what is done with the rest.
inline char take_mode(std::string_view& input) {
  if (input.empty()) return '\0';
  const char mode = input.front();
  input.remove_prefix(1);
  return mode;
}

/// One event on each built-in channel, with every field, and some on users' channels.
std::vector<Event> seed_events();

/// Checks that a valid event survives a round trip through JSON and through Protocol Buffers.
void expect_round_trips(const Event& event);

}  // namespace busway::fuzz
