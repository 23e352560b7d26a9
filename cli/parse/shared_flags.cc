#include "cli/parse/shared_flags.h"

#include "base/text.h"

namespace busway::cli {
namespace {

// CLI11 counts a value from the environment as given, so this checks the list of flags that it
// parsed.
void note_when_flag(CLI::App& command, CLI::Option* option, bool& is_flag) {
  option->each([&command, option, &is_flag](const std::string&) {
    is_flag = std::ranges::count(command.parse_order(), option) > 0;
  });
}

}  // namespace

CLI::Validator size_value() { return CLI::AsSizeValue(false).description(""); }

CLI::Validator whole_number() {
  return {[](const std::string& text) {
            return std::ranges::all_of(text, is_digit) ? "" : "must be a whole number";
          },
          ""};
}

CLI::App& add_action(CLI::App& parent, const std::string& name, const std::string& help) {
  return *parent.add_subcommand(name, help)->fallthrough();
}

void list_by_default(CLI::App& command, std::function<void()> list) {
  command.require_subcommand(0, 1);
  add_action(command, "list", "List them (the default)");
  command.callback([&command, list = std::move(list)] {
    if (command.get_subcommands().empty() || command.got_subcommand("list")) list();
  });
}

CLI::App& SharedFlags::add_bus_command(CLI::App& parent, const std::string& name,
                                       const std::string& help) {
  CLI::App& command = *parent.add_subcommand(name, help);
  JetStreamOptions& jetstream = target.jetstream;
  const auto add = [&](const char* flag, auto& value, const char* variable, const char* text) {
    return command.add_option(flag, value, text)->envname(variable)->group("NATS");
  };
  CLI::Option* address = add("--nats,--bus", target.nats, "BUSWAY_NATS",
                             "The bus: nats://host:4222[/namespace], tls://, or file:///folder");
  note_when_flag(command, address->type_name("URL"), target.nats_is_flag);
  add("--wait", target.wait_seconds, "BUSWAY_WAIT", "How long to wait for a server to come up")
      ->type_name("SECONDS")
      ->check(CLI::Range(0.0, 1e9).description(""));
  Credentials& credentials = jetstream.credentials;
  for (CLI::Option* file : {
           add("--nats-creds", credentials.credentials_file, "BUSWAY_NATS_CREDS", "A .creds file"),
           add("--nats-ca", credentials.ca_file, "BUSWAY_NATS_CA", "The CA to trust"),
           add("--nats-cert", credentials.certificate_file, "BUSWAY_NATS_CERT",
               "The client certificate"),
           add("--nats-key", credentials.key_file, "BUSWAY_NATS_KEY", "Its private key"),
       }) {
    file->type_name("FILE");
  }
  add("--replicas", jetstream.replicas, "BUSWAY_REPLICAS",
      "Replicas of new streams; 3 on a cluster")
      ->type_name("N")
      ->check(CLI::Range(1, 5).description(""));
  add("--stream-size", jetstream.stream_bytes, "BUSWAY_STREAM_SIZE",
      "The size of a new stream; 4GiB by default")
      ->type_name("SIZE")
      ->transform(size_value());
  command.add_flag("--compress", target.compress, "Make a new namespace compress its events")
      ->envname("BUSWAY_COMPRESS")
      ->group("NATS");
  command
      .add_flag("--allow-clear-text", target.allow_clear_text,
                "With encryption keys, accept a namespace that is not encrypted yet")
      ->envname("BUSWAY_ALLOW_CLEAR_TEXT")
      ->group("NATS");
  command.footer(
      "Secrets for NATS come from BUSWAY_NATS_TOKEN, or BUSWAY_NATS_USER and "
      "BUSWAY_NATS_PASSWORD. Encryption keys come from BUSWAY_ENCRYPTION_KEYS.");
  return command;
}

CLI::App& SharedFlags::add_report(CLI::App& parent, const std::string& name,
                                  const std::string& help) {
  CLI::App& command = add_bus_command(parent, name, help);
  command.add_flag("--json", output.json, "Print JSON");
  return command;
}

void SharedFlags::add_server_options(CLI::App& command) {
  CLI::Option* server =
      command.add_option("--server", target.server, "The service, whose key is in BUSWAY_KEY");
  note_when_flag(command, server->envname("BUSWAY_SERVER")->type_name("URL")->group("Service"),
                 target.server_is_flag);
  command.add_option("--server-ca", target.server_ca, "The CA to trust")
      ->envname("BUSWAY_SERVER_CA")
      ->type_name("FILE")
      ->group("Service");
}

void SharedFlags::add_tenant_option(CLI::App& command) {
  command.add_option("--tenant", target.tenant, "The tenant for the admin key to act as")
      ->envname("BUSWAY_TENANT")
      ->group("Service");
}

CLI::App& SharedFlags::add_service_command(CLI::App& parent, const std::string& name,
                                           const std::string& help) {
  CLI::App& command = *parent.add_subcommand(name, help);
  add_server_options(command);
  add_tenant_option(command);
  command.add_flag("--json", output.json, "Print JSON");
  command.footer("Without --server, the service is http://127.0.0.1:8080.");
  return command;
}

CLI::App& SharedFlags::add_discarding_action(CLI::App& parent, const std::string& name,
                                             const std::string& help) {
  CLI::App& action = add_action(parent, name, help);
  action.add_flag("-y,--yes", output.yes, "Do not ask first");
  return action;
}

}  // namespace busway::cli
