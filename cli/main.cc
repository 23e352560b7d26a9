#include <fmt/format.h>

#include <csignal>

#include "base/text.h"
#include "cli/grammar.h"

namespace busway::cli {
namespace {

int complain(int status, std::string_view message) {
  fmt::print(stderr, "busway: {}\n", printable(message, 2000));
  return status;
}

int run(int argc, char** argv) {
  CLI::App app("Busway: an event bus, in process or over NATS JetStream", "busway");
  app.require_subcommand(1);
  app.set_version_flag("--version", "busway " BUSWAY_VERSION);
  Grammar grammar;
  const auto bus_arguments = add_bus_commands(app, grammar);
  const auto service_arguments = add_service_commands(app, grammar);
  try {
    app.parse(argc, argv);
    return 0;
  } catch (const CLI::Success& help_or_version) {
    return app.exit(help_or_version);
  } catch (const CLI::ParseError& error) {
    if (argc == 1) {
      fmt::print(stderr, "{}", app.help());
      return 2;
    }
    const bool no_command = app.get_subcommands().empty();
    return complain(2,
                    fmt::format("{}; see --help",
                                no_command ? quote(argv[1]) + " is not a command" : error.what()));
  } catch (const WrongCall& error) {
    return complain(2, error.what());
  }
}

}  // namespace
}  // namespace busway::cli

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape)
  // A closed pipe is an error to report, after handing back what was not written.
  std::ignore = std::signal(SIGPIPE, SIG_IGN);
  // So is a file that may grow no further.
  std::ignore = std::signal(SIGXFSZ, SIG_IGN);
  try {
    return busway::cli::run(argc, argv);
  } catch (const std::exception& error) {
    return busway::cli::complain(1, error.what());
  }
}
