#pragma once

#include <boost/json.hpp>

#include <string>
#include <vector>

#include "base/text.h"
#include "tests/common/checks.h"
#include "tests/support/nats_server.h"
#include "tests/support/sample_events.h"

namespace busway::test {

inline const std::string source_dir = BUSWAY_SOURCE_DIR;

inline rig::Command busway_command(Strings arguments) {
  arguments.insert(arguments.begin(), built("busway"));
  return {std::move(arguments)};
}

inline rig::Outcome busway(Strings arguments, std::string_view input = {}) {
  return rig::run(busway_command(std::move(arguments)), input);
}

/// The output of a run that must succeed.
inline std::string output_of(const rig::Outcome& outcome) {
  REQUIRE_MESSAGE(outcome.status == 0, outcome.errors);
  return outcome.output;
}

/// Checks for this status, and one line on standard error that has the parts.
inline void check_fails(const rig::Outcome& outcome, int status,
                        std::initializer_list<std::string_view> parts) {
  CHECK(outcome.status == status);
  CHECK_MESSAGE(std::ranges::count(outcome.errors, '\n') == 1, outcome.errors);
  check_mentions(outcome.errors, parts);
}

inline Strings lines_of(std::string_view text) {
  Strings lines;
  while (contains(text, "\n")) lines.emplace_back(take_until(text, '\n'));
  return lines;
}

/// Runs a script of tests/node.
inline rig::Outcome node(const std::string& script, Strings arguments = {},
                         std::string_view input = {}) {
  arguments.insert(arguments.begin(), {"node", source_dir + "/tests/node/" + script});
  return rig::run({std::move(arguments)}, input);
}

/// Runs the program against a NATS server of its own.
struct OnServer {
  [[nodiscard]] Strings with_nats(Strings arguments) const {
    arguments.insert(arguments.end(), {"--nats", server.address()});
    return arguments;
  }
  rig::Outcome call(Strings arguments, std::string_view input = {}) const {  // NOLINT(*-nodiscard)
    return busway(with_nats(std::move(arguments)), input);
  }
  [[nodiscard]] boost::json::value json_of(Strings arguments) const {
    arguments.emplace_back("--json");
    return boost::json::parse(output_of(call(std::move(arguments))));
  }
  /// Creates a consumer group without handling any event.
  void create_group(const std::string& name, const Strings& channels = {}) const {
    Strings arguments{"sub", "--name", name, "--count", "0"};
    arguments.insert(arguments.end(), channels.begin(), channels.end());
    output_of(call(arguments));
  }

  rig::NatsServer server;
};

}  // namespace busway::test
