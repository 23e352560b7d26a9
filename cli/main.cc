#include <fmt/format.h>

#include <csignal>

#include "base/text.h"
#include "cli/grammar.h"

namespace busway::cli {
namespace {

int complain(int status, std::string_view message) {
  // Standard error may be a closed pipe too.
  std::ignore = std::fputs(fmt::format("busway: {}\n", printable(message, 2000)).c_str(), stderr);
  return status;
}

// CLI11 reads the variables of every command, chosen or not, into the values that commands share,
// where they would replace the chosen one's flags.
void read_only_own_variables(CLI::App& app) {
  for (CLI::App* chosen : app.get_subcommands({})) {
    chosen->preparse_callback([&app, chosen](std::size_t) {
      for (CLI::App* other : app.get_subcommands([&](CLI::App* any) { return any != chosen; })) {
        for (CLI::Option* option : other->get_options()) option->envname("");
      }
    });
  }
}

int run(int argc, char** argv) {
  CLI::App app("Busway: an event bus, in process or over NATS JetStream", "busway");
  app.require_subcommand(1);
  app.set_version_flag("--version", "busway " BUSWAY_VERSION);
  Grammar grammar;
  const auto bus_arguments = add_bus_commands(app, grammar);
  const auto service_arguments = add_service_commands(app, grammar);
  read_only_own_variables(app);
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
    if (app.get_subcommands().empty())
      return complain(2, quote(argv[1]) + " is not a command; see --help");
    const std::vector<std::string> extras = app.remaining(/*recurse=*/true);
    const bool is_about_extras = dynamic_cast<const CLI::ExtrasError*>(&error) != nullptr;
    return complain(2, fmt::format("{}; see busway {} --help",
                                   is_about_extras && !extras.empty()
                                       ? quote(extras[0]) + " is not expected here"
                                       : error.what(),
                                   app.get_subcommands()[0]->get_name()));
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
