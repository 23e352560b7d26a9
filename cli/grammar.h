#pragma once

#include <CLI/CLI.hpp>

#include <functional>
#include <memory>
#include <string>

#include "cli/commands.h"

namespace busway::cli {

/// The options that commands share, and where their values go.
class Grammar {
 public:
  /// With the options that reach NATS.
  CLI::App& add_bus_command(CLI::App& parent, const std::string& name, const std::string& help);
  /// The same, with --json.
  CLI::App& add_report(CLI::App& parent, const std::string& name, const std::string& help);
  /// With the options that reach a service, and --json.
  CLI::App& add_service_command(CLI::App& parent, const std::string& name, const std::string& help);
  CLI::App& add_discarding_action(CLI::App& parent, const std::string& name,
                                  const std::string& help);
  void add_server_options(CLI::App& command);
  void add_tenant_option(CLI::App& command);

  Target target;
  Manner manner;
};

CLI::Validator size_value();
CLI::Validator whole_number();

/// An action takes its parent's options, before or after its own name.
CLI::App& add_action(CLI::App& parent, const std::string& name, const std::string& help);
/// Adds the action `list`, which is also what the command does without one.
void list_by_default(CLI::App& command, std::function<void()> list);

// Each returns what holds its commands' arguments, which must outlive the parsing.
std::shared_ptr<void> add_bus_commands(CLI::App& app, Grammar& grammar);
std::shared_ptr<void> add_service_commands(CLI::App& app, Grammar& grammar);

}  // namespace busway::cli
