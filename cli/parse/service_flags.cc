#include <fmt/format.h>

#include <sstream>

#include "base/text.h"
#include "base/text_file.h"
#include "cli/commands/service_commands.h"
#include "cli/common/usage_error.h"
#include "cli/parse/header_file.h"
#include "cli/parse/shared_flags.h"

namespace busway::cli {
namespace {

// CLI11's own config files work only for the top command, and would win over the environment.
void apply_config(CLI::App& command, const std::string& file) {
  std::istringstream text(read_text_file(file));
  for (const CLI::ConfigItem& item : CLI::ConfigTOML().from_config(text)) {
    std::string name = item.fullname();
    std::ranges::replace(name, '_', '-');
    CLI::Option* option = command.get_option_no_throw("--" + name);
    if (option == nullptr || name == "config" || name == "help") {
      throw UsageError(fmt::format("{}: {} is not an option of serve", printable(file),
                                   quote(item.fullname().substr(0, item.fullname().find(".++")))));
    }
    // As with a variable, an empty value leaves the option unset.
    if (option->count() > 0 || std::ranges::all_of(item.inputs, &std::string::empty)) continue;
    try {
      option->add_result(item.inputs);
      option->run_callback();
    } catch (const CLI::Error& error) {
      throw UsageError(fmt::format("{}: {}", printable(file), error.what()));
    }
  }
}

class ServiceFlags {
 public:
  ServiceFlags(CLI::App& app, SharedFlags& shared) : shared_(shared) {
    add_serve(app);
    add_backup(app);
    add_tenants(app);
    add_keys(app);
    add_webhooks(app);
    add_schemas(app);
    CLI::App& command =
        shared.add_service_command(app, "listen",
                                   "Receive webhooks, verify them and print their events. Without "
                                   "BUSWAY_WEBHOOK_SECRET, it subscribes itself");
    command.add_option("CHANNEL", listen_.channels, "What to subscribe to; all by default");
    command.add_option("--listen", listen_.address, "Where to listen")
        ->type_name("HOST:PORT")
        ->capture_default_str();
    command.add_option("--count", listen_.count, "Stop after this many")->check(whole_number());
    command.callback([this] { listen(shared_.target, listen_); });
  }

 private:
  using Action = void (*)(const ActionArguments&);

  void add_serve(CLI::App& app) {
    CLI::App& command = shared_.add_bus_command(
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
    add("listen", options.listen, "HOST:PORT", "Where to serve the API and the console")
        ->capture_default_str();
    add("metrics-listen", options.metrics_listen, "HOST:PORT",
        "Where to serve the metrics and probes, with no key");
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
    add("suspend-after", serve_.suspend_after, "TIME",
        "Suspend a subscription that has been failing for this long; 5d");
    add("capture", options.capture, "PATTERN", "Log this from the bus even without a subscription")
        ->delimiter(',');
    add("retention", serve_.retention, "TIME", "How long a log keeps an event; 7d");
    add("log-size", options.log_bytes, "SIZE", "The limit on the log of the tenant default; 2GiB")
        ->transform(size_value());
    add("tenant-log-size", options.tenant_log_bytes, "SIZE",
        "The limit on each other tenant's log; 256MiB")
        ->transform(size_value());
    for (CLI::Option* limit :
         {add("overflow-factor", options.overflow_factor, "N",
              "The budget of a tenant's overflow, in multiples of its log's limit; 4"),
          add("max-durable-events", options.max_durable_events, "N",
              "The limit on durable events in one tenant's log"),
          add("max-tenants", options.max_tenants, "N", "The limit on tenants"),
          add("max-connections", options.max_connections, "N", "The limit on HTTP connections")}) {
      limit->capture_default_str()->check(whole_number());
    }
    command.callback([this, &command] {
      if (!config_file_.empty()) apply_config(command, config_file_);
      // NATS may be starting at the same time as the service.
      if (command.count("--wait") == 0) shared_.target.wait_seconds = 30;
      serve(shared_.target, serve_);
    });
  }

  void add_backup(CLI::App& app) {
    CLI::App& command = *app.add_subcommand(
        "backup", "Copy a single node or a bus in a folder, even while it runs");
    command.add_option("FOLDER", backup_.folder, "A new or empty folder for the copy")->required();
    command.add_option("--data,--bus", backup_.data, "The node's folder, or a file:// bus")
        ->envname("BUSWAY_DATA")
        ->type_name("DIR")
        ->capture_default_str();
    command.callback([this] { backup(backup_); });
  }

  CLI::App& add_resource_command(CLI::App& app, const std::string& name, const std::string& help,
                                 Action list) {
    CLI::App& command = shared_.add_service_command(app, name, help);
    list_by_default(command, [this, list] { list(action_); });
    return command;
  }

  CLI::App& bind(CLI::App& action, const std::string& id_name, Action act) {
    if (!id_name.empty()) action.add_option(id_name, action_.id)->required();
    return *action.callback([this, act] { act(action_); });
  }

  // Adds a flag that sets an optional field. CLI11's own support for std::optional would treat an
  // empty text as no value, and `--name ""` must clear a name.
  template <class Value>
  static CLI::Option* field(CLI::App& action, const std::string& flag, std::optional<Value>& to,
                            const std::string& help) {
    CLI::Option* option =
        action.add_option_function<Value>(flag, [&to](const Value& value) { to = value; }, help);
    return std::is_integral_v<Value> ? option->check(whole_number()) : option;
  }

  static CLI::Option* list_field(CLI::App& action, const std::string& flag,
                                 std::optional<std::vector<std::string>>& to,
                                 const std::string& help) {
    const auto set = [&to](const std::vector<std::string>& values) {
      to = values;
      std::erase(*to, "");
    };
    return action.add_option_function<std::vector<std::string>>(flag, set, help)
        ->delimiter(',')
        ->allow_extra_args(false);
  }

  void add_tenants(CLI::App& app) {
    CLI::App& command = add_resource_command(
        app, "tenants", "List, create and delete a service's tenants", list_tenants);
    bind(add_action(command, "create", "Create one"), "NAME", create_tenant);
    bind(shared_.add_discarding_action(command, "delete", "Erase one, with all its data"), "NAME",
         delete_tenant);
  }

  void add_keys(CLI::App& app) {
    CLI::App& command =
        add_resource_command(app, "keys", "List, create and revoke a tenant's keys", list_keys);
    CLI::App& create =
        bind(add_action(command, "create", "Create one, and print it"), "", create_key);
    field(create, "--role", action_.key.role, "viewer, editor, admin or owner");
    field(create, "--subscription", action_.key.subscription,
          "In place of a role: the one pull subscription that it may pull");
    field(create, "--name", action_.key.name, "What it is for");
    list_field(create, "--channel", action_.key.channels,
               "The only channels or patterns that it may publish on");
    bind(add_action(command, "delete", "Revoke one"), "ID", delete_key);
    bind(add_action(command, "reseal", "Encrypt every secret again with the first master key"), "",
         reseal);
  }

  void add_webhook_settings(CLI::App& action) {
    field(action, "--name", action_.subscription.name, "A name for people");
    list_field(action, "--type", action_.subscription.event_types,
               "Channels or patterns; all by default");
    list_field(action, "--source", action_.subscription.match_sources,
               "Only this source; may be repeated")
        ->delimiter('\0');
    field(action, "--role", action_.subscription.role,
          "The role that it receives as; viewer by default");
    field(action, "--max-in-flight", action_.subscription.max_in_flight,
          "The most attempts at once; 16 by default, or 10,000 with --pull");
    field(action, "--max-per-second", action_.subscription.max_per_second,
          "The most attempts a second; 0, the default, sets no limit");
    field(action, "--when-full", action_.subscription.when_full,
          "refuse new events, the default, or skip old ones");
    field(action, "--format", action_.subscription.format, "envelope or cloudevents");
    field(action, "--signing", action_.subscription.signing, "olivares or standard-webhooks");
    action
        .add_option_function<std::string>(
            "--headers",
            [this](const std::string& file) {
              action_.subscription.headers = read_header_file(file);
            },
            "A file of lines such as 'Authorization: Bearer ...'")
        ->type_name("FILE");
  }

  void add_webhooks(CLI::App& app) {
    CLI::App& command = add_resource_command(
        app, "webhooks", "Manage subscriptions, each by its ID or name", list_webhooks);
    CLI::App& create =
        bind(add_action(command, "create",
                        "Create one, and print its secret; BUSWAY_WEBHOOK_SECRET supplies one"),
             "", create_webhook);
    field(create, "URL,--endpoint", action_.subscription.endpoint, "Where to send");
    create.add_flag("--pull", action_.is_pull, "Have consumers pull it, in place of an endpoint");
    create.add_flag_callback(
        "--ordered", [this] { action_.subscription.ordered = true; },
        "With --pull: give out each subject's events one at a time, in order");
    add_webhook_settings(create);
    bind(add_action(command, "show", "Show one"), "ID", show_webhook);
    CLI::App& update = bind(add_action(command, "update", "Change one"), "ID", update_webhook);
    field(update, "--endpoint", action_.subscription.endpoint, "Where to send");
    add_webhook_settings(update);
    update
        .add_option("--remove-header", action_.subscription.removed_headers,
                    "Stop sending this header; may be repeated")
        ->type_name("NAME")
        ->allow_extra_args(false);
    for (const bool enabled : {false, true}) {
      bind(add_action(command, enabled ? "resume" : "pause",
                      enabled ? "Resume where it stopped" : "Keep its events, and send none"),
           "ID", update_webhook)
          .preparse_callback(
              [this, enabled](std::size_t) { action_.subscription.enabled = enabled; });
    }
    bind(add_action(command, "test", "Send one signed test event"), "ID", test_webhook);
    bind(add_action(command, "rotate",
                    "Replace its secret, and print it; BUSWAY_WEBHOOK_SECRET supplies one"),
         "ID", rotate_webhook)
        .add_option("--keep-old", action_.keep_old,
                    "For this long, such as 24h, the old secret signs too")
        ->type_name("DURATION");
    CLI::App& replay =
        bind(add_action(command, "replay", "Deliver part of the log again"), "ID", replay_webhook);
    replay.add_option("--from", action_.replay.from, "The first Seq, or a time")->required();
    replay.add_option("--to", action_.replay.to, "The last Seq, or a time; the newest by default");
    replay.add_flag("--dry-run", action_.replay.dry_run, "Only say how many events it would send");
    bind(add_action(command, "deliveries", "List its failed deliveries and latest successes"), "ID",
         list_deliveries)
        .add_option("--status", action_.delivery_status,
                    "waiting, queued, delivered, dead or denied");
    bind(add_action(command, "gaps", "List the ranges of Seq that it has skipped"), "ID",
         list_gaps);
    bind(add_action(command, "redeliver", "Send one delivery again"), "DELIVERY", redeliver);
    bind(shared_.add_discarding_action(command, "delete", "Delete one, with its backlog"), "ID",
         delete_webhook);
  }

  void add_schemas(CLI::App& app) {
    CLI::App& command = add_resource_command(
        app, "schemas", "List, add and delete a tenant's schemas", list_schemas);
    CLI::App& add = bind(*add_action(command, "create", "Register a version").alias("add"),
                         "CHANNEL", create_schema);
    list_field(add, "--required", action_.schema.required,
               "Top-level fields that the payload must have");
    CLI::Option* json_schema =
        add.add_option("--json-schema", action_.json_schema_file, "A JSON Schema")
            ->type_name("FILE");
    add.add_option("--documents", action_.document_files, "The JSON Schemas that it refers to")
        ->type_name("FILE")
        ->needs(json_schema);
    add.add_option("--descriptor-set", action_.descriptor_set_file,
                   "From protoc --include_imports --descriptor_set_out, with --message")
        ->type_name("FILE");
    field(add, "--message", action_.schema.message, "The full name of the payload's message");
    field(add, "--description", action_.schema.description, "A description for people");
    field(add, "--compatibility", action_.schema.compatibility, "backward, forward, full or none");
    field(add, "--least-role", action_.schema.least_role,
          "The least role that may receive the channel");
    add.add_flag_callback(
        "--durable", [this] { action_.schema.durable = true; },
        "Keep the channel off the bus, and remember each ID while the log has its event");
    field(add, "--version", action_.schema.version, "1 by default");
    field(bind(add_action(command, "show", "Show one"), "CHANNEL", show_schema), "--version",
          action_.schema.version, "The latest by default");
    field(
        bind(add_action(command, "delete", "Delete a channel's schemas"), "CHANNEL", delete_schema),
        "--version", action_.schema.version, "Only this one");
  }

  SharedFlags& shared_;
  ServeArguments serve_;
  std::string config_file_;
  BackupArguments backup_;
  ListenArguments listen_;
  ActionArguments action_{shared_.target, shared_.output};
};

}  // namespace

std::shared_ptr<void> add_service_commands(CLI::App& app, SharedFlags& shared) {
  return std::make_shared<ServiceFlags>(app, shared);
}

}  // namespace busway::cli
