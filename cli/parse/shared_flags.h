#pragma once

#include <CLI/CLI.hpp>

#include <functional>
#include <memory>
#include <string>

#include "cli/common/bus_or_service.h"
#include "cli/common/output.h"

namespace busway::cli {

/// Declares the flags that several commands have, and holds their values.
class SharedFlags {
 public:
  /// Adds a command with the flags for connecting to NATS.
  CLI::App& add_bus_command(CLI::App& parent, const std::string& name, const std::string& help);
  /// The same, plus --json.
  CLI::App& add_report(CLI::App& parent, const std::string& name, const std::string& help);
  /// Adds a command with the flags for connecting to a service, plus --json.
  CLI::App& add_service_command(CLI::App& parent, const std::string& name, const std::string& help);
  /// Adds an action that asks before it discards anything, unless it is given --yes.
  CLI::App& add_discarding_action(CLI::App& parent, const std::string& name,
                                  const std::string& help);
  void add_server_options(CLI::App& command);
  void add_tenant_option(CLI::App& command);

  Target target;
  OutputOptions output;
};

CLI::Validator size_value();
CLI::Validator whole_number();

/// Adds an action, such as `purge` in `dlq purge`. It takes its parent's flags, before or after its
/// own name.
CLI::App& add_action(CLI::App& parent, const std::string& name, const std::string& help);
/// Adds the action `list`, which is also what the command does without one.
void list_by_default(CLI::App& command, std::function<void()> list);

// Each returns the object that holds its commands' arguments. Keep it until the command has run.
std::shared_ptr<void> add_bus_commands(CLI::App& app, SharedFlags& shared);
std::shared_ptr<void> add_service_commands(CLI::App& app, SharedFlags& shared);

}  // namespace busway::cli
