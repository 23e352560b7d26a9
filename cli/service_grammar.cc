#include <fmt/format.h>

#include <sstream>

#include "base/text.h"
#include "base/text_file.h"
#include "cli/grammar.h"
#include "cli/service_commands.h"

namespace busway::cli {
namespace {

// CLI11 reads a file only for the top command, and lets it outrank the environment.
void apply_config(CLI::App& command, const std::string& file) {
  std::istringstream text(read_text_file(file));
  for (const CLI::ConfigItem& item : CLI::ConfigTOML().from_config(text)) {
    std::string name = item.fullname();
    std::ranges::replace(name, '_', '-');
    CLI::Option* option = command.get_option_no_throw("--" + name);
    if (option == nullptr || name == "config" || name == "help") {
      throw WrongCall(fmt::format("{}: {} is not an option of serve", printable(file),
                                  quote(item.fullname().substr(0, item.fullname().find(".++")))));
    }
    // As with a variable, an empty value leaves the option unset.
    if (option->count() > 0 || std::ranges::all_of(item.inputs, &std::string::empty)) continue;
    try {
      option->add_result(item.inputs);
      option->run_callback();
    } catch (const CLI::Error& error) {
      throw WrongCall(fmt::format("{}: {}", printable(file), error.what()));
    }
  }
}

class ServiceCommands {
 public:
  ServiceCommands(CLI::App& app, Grammar& grammar) : grammar_(grammar) {
    add_serve(app);
    add_backup(app);
    add_tenants(app);
    add_keys(app);
    add_webhooks(app);
    add_schemas(app);
    CLI::App& command =
        grammar.add_service_command(app, "listen",
                                    "Receive webhooks, verify them and print their events. Without "
                                    "BUSWAY_WEBHOOK_SECRET, it subscribes itself");
    command.add_option("CHANNEL", listen_.channels, "What to subscribe to; all by default");
    command.add_option("--listen", listen_.address, "Where to listen")
        ->type_name("HOST:PORT")
        ->capture_default_str();
    command.add_option("--count", listen_.count, "Stop after this many")->check(whole_number());
    command.callback([this] { listen(grammar_.target, listen_); });
  }

 private:
  using Action = void (*)(const Order&);

  void add_serve(CLI::App& app) {
    CLI::App& command = grammar_.add_bus_command(
        app, "serve", "Run the service: durable intake, webhooks and the console");
    ServiceOptions& options = serve_.options;
    const auto add = [&](const std::string& name, auto& value, const char* type, const char* help) {
      std::string variable = "BUSWAY_" + name;
      std::ranges::transform(variable, variable.begin(), [](char c) {
        return c == '-' ? '_' : static_cast<char>(std::toupper(c));
      });
      return command.add_option("--" + name, value, help)->envname(variable)->type_name(type);
    };
    command
        .add_flag("--single-node", serve_.single_node,
                  "Keep everything in SQLite, with a bus in process")
        ->envname("BUSWAY_SINGLE_NODE");
    add("data", serve_.data, "DIR", "Where a single node keeps its state")->capture_default_str();
    add("config", config_file_, "FILE", "Any of these options, as name = value in TOML");
    add("listen", options.listen, "HOST:PORT", "For the API and the console")
        ->capture_default_str();
    add("metrics-listen", options.metrics_listen, "HOST:PORT",
        "For the metrics and probes, with no key");
    add("tls-cert", options.tls_certificate_file, "FILE", "Serve HTTPS with this certificate");
    add("tls-key", options.tls_key_file, "FILE", "Its private key");
    add("admin-key-file", serve_.admin_key_file, "FILE", "Instead of BUSWAY_ADMIN_KEY");
    add("master-key-file", serve_.master_key_file, "FILE", "Instead of BUSWAY_MASTER_KEY");
    add("state-nats-creds", serve_.state_credentials_file, "FILE",
        "For state in a NATS account of its own; or BUSWAY_STATE_NATS_USER and _PASSWORD");
    add("allow-endpoint", options.allowed_endpoints, "CIDR",
        "Let webhooks go to this range, over plain HTTP too")
        ->delimiter(',');
    add("endpoint-ca", options.endpoint_ca_file, "FILE", "One more CA to trust in endpoints");
    add("proxy", options.proxy, "URL",
        "Send webhooks through this proxy, which must then guard addresses");
    add("retry-ladder", serve_.retry_ladder, "TIME",
        "The waits between attempts; 30s,2m,10m,30m,1h,2h,4h,8h")
        ->delimiter(',');
    add("capture", options.capture, "PATTERN", "Log this from the bus even without a subscription")
        ->delimiter(',');
    add("retention", serve_.retention, "TIME", "How long a log keeps an event; 7d");
    add("log-size", options.log_bytes, "SIZE", "The limit on the log of the tenant default; 2GiB")
        ->transform(size_value());
    add("tenant-log-size", options.tenant_log_bytes, "SIZE", "On each other tenant's; 256MiB")
        ->transform(size_value());
    for (CLI::Option* limit :
         {add("max-durable-events", options.max_durable_events, "N", "In one tenant's log"),
          add("max-tenants", options.max_tenants, "N", "The limit on tenants"),
          add("max-connections", options.max_connections, "N", "The limit on HTTP connections")}) {
      limit->capture_default_str()->check(whole_number());
    }
    command.callback([this, &command] {
      if (!config_file_.empty()) apply_config(command, config_file_);
      // NATS may be starting beside it.
      if (command.count("--wait") == 0) grammar_.target.wait_seconds = 30;
      serve(grammar_.target, serve_);
    });
  }

  void add_backup(CLI::App& app) {
    CLI::App& command =
        *app.add_subcommand("backup", "Copy a single node's database and keys, even while it runs");
    command.add_option("FOLDER", backup_.folder, "A new or empty folder for the copy")->required();
    command.add_option("--data", backup_.data, "Where the node keeps its state")
        ->envname("BUSWAY_DATA")
        ->type_name("DIR")
        ->capture_default_str();
    command.callback([this] { backup(backup_); });
  }

  CLI::App& add_noun(CLI::App& app, const std::string& name, const std::string& help, Action list) {
    CLI::App& command = grammar_.add_service_command(app, name, help);
    list_by_default(command, [this, list] { list(order_); });
    return command;
  }

  CLI::App& bind(CLI::App& action, const std::string& subject, Action act) {
    if (!subject.empty()) action.add_option(subject, order_.subject)->required();
    return *action.callback([this, act] { act(order_); });
  }

  // An option whose value goes to the API as it is.
  template <class Value = std::string>
  CLI::Option* field(CLI::App& action, const std::string& flag, const char* name,
                     const std::string& help) {
    CLI::Option* option = action.add_option_function<Value>(
        flag, [this, name](const Value& value) { order_.fields[name] = value; }, help);
    return std::is_integral_v<Value> ? option->check(whole_number()) : option;
  }

  CLI::Option* list_field(CLI::App& action, const std::string& flag, const char* name,
                          const std::string& help) {
    const auto take = [this, name](std::vector<std::string> values) {
      std::erase(values, "");
      order_.fields[name] = boost::json::array(values.begin(), values.end());
    };
    return action.add_option_function<std::vector<std::string>>(flag, take, help)
        ->delimiter(',')
        ->allow_extra_args(false);
  }

  void add_tenants(CLI::App& app) {
    CLI::App& command =
        add_noun(app, "tenants", "List, create and delete a service's tenants", list_tenants);
    bind(add_action(command, "create", "Create one"), "NAME", create_tenant);
    bind(grammar_.add_discarding_action(command, "delete", "Erase one, with all that it has"),
         "NAME", delete_tenant);
  }

  void add_keys(CLI::App& app) {
    CLI::App& command = add_noun(app, "keys", "List, create and revoke a tenant's keys", list_keys);
    CLI::App& create =
        bind(add_action(command, "create", "Create one, and print it"), "", create_key);
    field(create, "--role", "role", "viewer, editor, admin or owner")->required();
    field(create, "--name", "name", "What it is for");
    list_field(create, "--channel", "channels",
               "The only channels or patterns that it may publish on");
    bind(add_action(command, "delete", "Revoke one"), "ID", delete_key);
    bind(add_action(command, "reseal", "Seal every secret under the first master key"), "", reseal);
  }

  boost::json::object& headers() {
    return order_.fields.emplace("headers", boost::json::object()).first->value().as_object();
  }

  void add_webhook_settings(CLI::App& action) {
    field(action, "--name", "name", "A name for people");
    list_field(action, "--type", "event_types", "Channels or patterns; all by default");
    list_field(action, "--source", "match_sources", "Only this source; may be repeated")
        ->delimiter('\0');
    field(action, "--role", "role", "The role that it receives as; viewer");
    field<std::uint64_t>(action, "--max-in-flight", "max_in_flight", "Attempts at once; 16");
    field(action, "--format", "format", "envelope or cloudevents");
    field(action, "--signing", "signing", "olivares or standard-webhooks");
    action
        .add_option_function<std::string>(
            "--headers",
            [this](const std::string& file) {
              for (const auto& [name, value] : read_header_file(file)) headers()[name] = value;
            },
            "A file of lines such as 'Authorization: Bearer ...'")
        ->type_name("FILE");
  }

  void add_webhooks(CLI::App& app) {
    CLI::App& command =
        add_noun(app, "webhooks", "Manage subscriptions, each by its ID or name", list_webhooks);
    CLI::App& create =
        bind(add_action(command, "create",
                        "Create one, and print its secret; BUSWAY_WEBHOOK_SECRET supplies one"),
             "", create_webhook);
    field(create, "URL,--endpoint", "endpoint", "Where to send")->required();
    add_webhook_settings(create);
    bind(add_action(command, "show", "Show one"), "ID", show_webhook);
    CLI::App& update = bind(add_action(command, "update", "Change one"), "ID", update_webhook);
    field(update, "--endpoint", "endpoint", "Where to send");
    add_webhook_settings(update);
    update
        .add_option_function<std::vector<std::string>>(
            "--remove-header",
            [this](const std::vector<std::string>& names) {
              for (const std::string& name : names) headers().emplace(name, nullptr);
            },
            "Stop sending this header; may be repeated")
        ->type_name("NAME")
        ->allow_extra_args(false);
    for (const bool enabled : {false, true}) {
      bind(add_action(command, enabled ? "resume" : "pause",
                      enabled ? "Go on where it stopped" : "Keep its events, and send none"),
           "ID", update_webhook)
          .preparse_callback([this, enabled](std::size_t) { order_.fields["enabled"] = enabled; });
    }
    bind(add_action(command, "test", "Send one signed test event"), "ID", test_webhook);
    bind(add_action(command, "rotate",
                    "Replace its secret, and print it; BUSWAY_WEBHOOK_SECRET supplies one"),
         "ID", rotate_webhook);
    CLI::App& replay =
        bind(add_action(command, "replay", "Deliver part of the log again"), "ID", replay_webhook);
    field<std::uint64_t>(replay, "--from", "from_seq", "The first Seq")->required();
    field<std::uint64_t>(replay, "--to", "to_seq", "The last; the newest by default");
    field(bind(add_action(command, "deliveries", "List its failed deliveries and latest successes"),
               "ID", list_deliveries),
          "--status", "status", "queued, delivered, dead or denied");
    bind(add_action(command, "redeliver", "Send one delivery again"), "DELIVERY", redeliver);
    bind(grammar_.add_discarding_action(command, "delete", "Delete one, with its backlog"), "ID",
         delete_webhook);
  }

  void add_schemas(CLI::App& app) {
    CLI::App& command =
        add_noun(app, "schemas", "List, add and delete a tenant's schemas", list_schemas);
    CLI::App& add = bind(*add_action(command, "create", "Register a version").alias("add"),
                         "CHANNEL", add_schema);
    list_field(add, "--required", "required", "Top-level fields that the payload must have");
    add.add_option_function<std::string>(
           "--json-schema",
           [this](const std::string& file) { order_.fields["json_schema"] = read_text_file(file); },
           "A JSON Schema")
        ->type_name("FILE");
    field(add, "--description", "description", "For people");
    field(add, "--compatibility", "compatibility", "backward, forward, full or none");
    field(add, "--least-role", "least_role", "The least role that may receive the channel");
    add.add_flag_callback(
        "--durable", [this] { order_.fields["durable"] = true; },
        "Keep the channel off the bus, and its IDs for good");
    field<std::uint64_t>(add, "--version", "version", "1 by default");
    field<std::uint64_t>(bind(add_action(command, "show", "Show one"), "CHANNEL", show_schema),
                         "--version", "version", "The latest by default");
    field<std::uint64_t>(
        bind(add_action(command, "delete", "Delete a channel's"), "CHANNEL", delete_schema),
        "--version", "version", "Only this one");
  }

  Grammar& grammar_;
  ServeArguments serve_;
  std::string config_file_;
  BackupArguments backup_;
  ListenArguments listen_;
  Order order_{grammar_.target, grammar_.manner};
};

}  // namespace

std::shared_ptr<void> add_service_commands(CLI::App& app, Grammar& grammar) {
  return std::make_shared<ServiceCommands>(app, grammar);
}

}  // namespace busway::cli
