#include "cli/parse/command_line.h"

#include <fmt/format.h>

#include "base/text.h"
#include "cli/common/usage_error.h"
#include "cli/parse/shared_flags.h"

namespace busway::cli {
namespace {

// CLI11 reads the environment variables of every command, even those that were not chosen. Commands
// share their values, so those variables would overwrite the chosen command's flags.
void read_only_own_variables(CLI::App& app) {
  for (CLI::App* chosen : app.get_subcommands({})) {
    chosen->preparse_callback([&app, chosen](std::size_t) {
      for (CLI::App* other : app.get_subcommands([&](CLI::App* any) { return any != chosen; })) {
        for (CLI::Option* option : other->get_options()) option->envname("");
      }
    });
  }
}

// A shell variable that is not set gives an empty value. For these flags, that would otherwise
// choose everything, or another tenant.
// NOLINTNEXTLINE(misc-no-recursion): commands nest two deep
void refuse_empty_selections(CLI::App& command) {
  for (const char* flag : {"--id", "--subscription", "--tenant", "--to", "--payload"}) {
    if (CLI::Option* option = command.get_option_no_throw(flag))
      option->check([](const std::string& value) { return value.empty() ? "it is empty" : ""; });
  }
  for (CLI::App* inner : command.get_subcommands({})) refuse_empty_selections(*inner);
}

std::string describe_parse_error(const CLI::App& app, const CLI::ParseError& error,
                                 std::string_view first_argument) {
  if (app.get_subcommands().empty()) return quote(first_argument) + " is not a command; see --help";
  const std::vector<std::string> extras = app.remaining(/*recurse=*/true);
  const bool is_about_extras =
      dynamic_cast<const CLI::ExtrasError*>(&error) != nullptr && !extras.empty();
  return fmt::format("{}; see busway {} --help",
                     is_about_extras ? quote(extras[0]) + " is not expected here" : error.what(),
                     app.get_subcommands()[0]->get_name());
}

}  // namespace

int parse_and_run(int argc, char** argv) {
  CLI::App app("Busway: an event bus, in process or over NATS JetStream", "busway");
  app.require_subcommand(1);
  app.set_version_flag("--version", "busway " BUSWAY_VERSION);
  SharedFlags shared;
  const auto bus_arguments = add_bus_commands(app, shared);
  const auto service_arguments = add_service_commands(app, shared);
  read_only_own_variables(app);
  refuse_empty_selections(app);
  try {
    app.parse(argc, argv);
    return 0;
  } catch (const CLI::Success& help_or_version) {
    return app.exit(help_or_version);
  } catch (const CLI::ParseError& error) {
    if (argc == 1) {
      fmt::print(stderr, "{}", app.help());
      return usage_error_status;
    }
    throw UsageError(describe_parse_error(app, error, argv[1]));
  }
}

}  // namespace busway::cli
