// The command line: its grammar, and its exit statuses. CLI11 is slow to compile, so only this file
// includes it.

#include <CLI/CLI.hpp>
#include <fmt/format.h>

#include <csignal>

#include "base/text.h"
#include "cli/commands.h"

namespace busway::cli {
namespace {

class Grammar {
 public:
  explicit Grammar(CLI::App& app) {
    app.require_subcommand(1);
    app.set_version_flag("--version", "busway " BUSWAY_VERSION);
    add_bus_command(app, "demo", "Show Busway at work: in process, or on JetStream with --nats")
        .callback([this] { demo(target_); });
    add_pub(app);
    add_sub(app);
    add_status(app);
    add_subscribers(app);
    add_dlq(app);
    add_catalog(app);
    add_file_commands(app);
  }

 private:
  static CLI::Validator size() { return CLI::AsSizeValue(false).description(""); }
  static CLI::Validator whole_number() {
    return {[](const std::string& text) {
              return std::ranges::all_of(text, is_digit) ? "" : "must be a whole number";
            },
            ""};
  }

  CLI::App& add_bus_command(CLI::App& parent, const std::string& name, const std::string& help) {
    CLI::App& command = *parent.add_subcommand(name, help);
    JetStreamOptions& jetstream = target_.jetstream;
    const auto add = [&](const char* flag, auto& value, const char* variable, const char* text) {
      return command.add_option(flag, value, text)->envname(variable)->group("NATS");
    };
    add("--nats", target_.nats, "BUSWAY_NATS", "The bus: nats://host:4222[/namespace], or tls://")
        ->type_name("URL");
    add("--wait", target_.wait_seconds, "BUSWAY_WAIT", "How long to wait for a server to come up")
        ->type_name("SECONDS")
        ->capture_default_str()
        ->check(CLI::Range(0.0, 1e9).description(""));
    Credentials& credentials = jetstream.credentials;
    for (CLI::Option* file : {
             add("--nats-creds", credentials.credentials_file, "BUSWAY_NATS_CREDS",
                 "A .creds file"),
             add("--nats-ca", credentials.ca_file, "BUSWAY_NATS_CA", "The CA to trust"),
             add("--nats-cert", credentials.certificate_file, "BUSWAY_NATS_CERT",
                 "Our certificate"),
             add("--nats-key", credentials.key_file, "BUSWAY_NATS_KEY", "Its private key"),
         }) {
      file->type_name("FILE");
    }
    add("--replicas", jetstream.replicas, "BUSWAY_REPLICAS", "For new streams; 3 on a cluster")
        ->type_name("N");
    add("--stream-size", jetstream.stream_bytes, "BUSWAY_STREAM_SIZE", "For a new stream; 4GiB")
        ->type_name("SIZE")
        ->transform(size());
    command.footer(
        "Secrets come from BUSWAY_NATS_TOKEN, or BUSWAY_NATS_USER and "
        "BUSWAY_NATS_PASSWORD.");
    return command;
  }

  CLI::App& add_report(CLI::App& parent, const std::string& name, const std::string& help) {
    CLI::App& command = add_bus_command(parent, name, help);
    command.add_flag("--json", manner_.json, "Print JSON");
    return command;
  }

  // An action takes its parent's options, before or after its own name.
  static CLI::App& add_action(CLI::App& parent, const std::string& name, const std::string& help) {
    return *parent.add_subcommand(name, help)->fallthrough();
  }

  CLI::App& add_discarding_action(CLI::App& parent, const std::string& name,
                                  const std::string& help) {
    CLI::App& action = add_action(parent, name, help);
    action.add_flag("-y,--yes", manner_.yes, "Do not ask first");
    return action;
  }

  void add_pub(CLI::App& app) {
    CLI::App& command = add_bus_command(
        app, "pub", "Publish envelopes or CloudEvents: one, an array, or JSON Lines");
    command.add_option("FILE", pub_.files, "Standard input by default");
    command.add_option("--type", pub_.type, "Read bare payloads, and publish them on this channel");
    command.add_option("--tenant", pub_.tenant, "For events that name none");
    command.add_option("--source", pub_.source, "For events that name none");
    command
        .add_option("--timeout", target_.timeout_seconds, "How long to wait for room or an answer")
        ->type_name("SECONDS")
        ->capture_default_str()
        ->check(CLI::Range(0.001, 1e9).description(""));
    command
        .add_option("--events-per-frame", target_.jetstream.events_per_frame,
                    "1 lets members share slow jobs one by one")
        ->check(whole_number());
    command.callback([this] { pub(target_, pub_); });
  }

  void add_sub(CLI::App& app) {
    CLI::App& command = add_bus_command(app, "sub", "Print events as JSON Lines");
    command.add_option("CHANNEL", sub_.channels, "Channels or patterns; all by default");
    auto* name = command.add_option("--name", sub_.name, "Resume where this name last stopped");
    command.add_option("--tenant", sub_.tenant, "Only this tenant's events");
    command.add_option("--count", sub_.count, "Stop after this many")->check(whole_number());
    auto* from = command.add_option("--from", sub_.from, "Begin at: now, a sequence or a time");
    command
        .add_flag("--from-start", sub_.from_start, "Begin at the oldest kept, as a new name does")
        ->excludes(from);
    command.add_flag("--exclusive", sub_.exclusive, "Stand by while another member works")
        ->needs(name);
    command.callback([this] { sub(target_, sub_); });
  }

  void add_status(CLI::App& app) {
    CLI::App& command = add_report(app, "status", "Show streams and backlogs, or resize a stream");
    command.add_option("--resize", status_.resize, "A new size for the stream of events, as 8GiB")
        ->type_name("SIZE")
        ->transform(size());
    command.add_option("--resize-dead", status_.resize_dead, "The same for dead letters")
        ->type_name("SIZE")
        ->transform(size());
    command.callback([this] { status(target_, status_, manner_); });
  }

  void add_subscribers(CLI::App& app) {
    CLI::App& command = add_report(app, "subscribers", "List and manage named subscribers");
    command.require_subcommand(0, 1);
    const auto named = [&](const std::string& name, const std::string& help) -> CLI::App& {
      CLI::App& action = add_discarding_action(command, name, help);
      action.add_option("NAME", name_)->required();
      return action;
    };
    add_action(command, "list", "List them (the default)");
    named("delete", "Delete a name").callback([this] {
      delete_subscriber(target_, name_, manner_);
    });
    named("skip", "Skip a name's backlog").callback([this] {
      skip_backlog(target_, name_, manner_);
    });
    named("drop-channel", "Stop keeping a channel for a name")
        .callback([this] { drop_channel(target_, name_, channel_, manner_); })
        ->add_option("CHANNEL", channel_)
        ->required();
    command.callback([this, &command] {
      if (wants_list(command)) list_subscribers(target_, manner_);
    });
  }

  void add_dlq(CLI::App& app) {
    CLI::App& command = add_report(app, "dlq", "List, redrive and purge dead letters");
    command.require_subcommand(0, 1);
    command.add_option("--subscriber,--name", letters_.subscriber, "Only this subscriber's");
    command.add_option("--id", letters_.id, "Only this one")->check(whole_number());
    command.add_option("--limit", letters_.limit, "Only the oldest so many")->check(whole_number());
    add_action(command, "list", "List them (the default)");
    add_action(command, "redrive", "Give them back to the subscribers that failed them")
        .callback([this] { redrive_dead_letters(target_, letters_, manner_); });
    add_discarding_action(command, "purge", "Discard them").callback([this] {
      purge_dead_letters(target_, letters_, manner_);
    });
    command.callback([this, &command] {
      if (wants_list(command)) list_dead_letters(target_, letters_, manner_);
    });
  }

  void add_catalog(CLI::App& app) {
    CLI::App& command = *app.add_subcommand("catalog", "List the built-in channels, or show one");
    auto* channel = command.add_option("CHANNEL", catalog_.channel);
    auto* json = command.add_flag("--json", manner_.json, "Print JSON");
    command.add_flag("--markdown", catalog_.markdown, "Print the whole reference page")
        ->excludes(json)
        ->excludes(channel);
    command.callback([this] { show_catalog(catalog_, manner_); });
    app.add_subcommand("asyncapi", "Print the channels' AsyncAPI 3.0 description")
        ->callback(show_asyncapi)
        ->add_flag("--json", manner_.json, "It is always JSON");
  }

  void add_file_commands(CLI::App& app) {
    CLI::App& check = *app.add_subcommand("validate", "Check files of envelopes or CloudEvents");
    check.add_option("FILE", files_, "Standard input by default");
    check.add_flag("--json", manner_.json, "Print JSON");
    check.callback([this] { validate(files_, manner_); });

    CLI::App& change =
        *app.add_subcommand("convert", "Write events in another format, as JSON Lines");
    change.add_option("FILE", files_, "Standard input by default");
    change.add_option("--to", format_)
        ->required()
        ->check(CLI::IsMember({"cloudevents", "a3s", "envelope"}));
    change.callback([this] { convert(files_, format_); });
  }

  static bool wants_list(const CLI::App& command) {
    return command.get_subcommands().empty() || command.got_subcommand("list");
  }

  Target target_;
  Manner manner_;
  PubArguments pub_;
  SubArguments sub_;
  StatusArguments status_;
  DeadLetterQuery letters_;
  CatalogArguments catalog_;
  std::vector<std::string> files_;
  std::string format_;
  std::string name_;
  std::string channel_;
};

int complain(int status, std::string_view message) {
  fmt::print(stderr, "busway: {}\n", printable(message, 2000));
  return status;
}

int run(int argc, char** argv) {
  CLI::App app("Busway: an event bus, in process or over NATS JetStream", "busway");
  Grammar grammar(app);  // NOLINT(misc-const-correctness): parsing writes to it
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
  try {
    return busway::cli::run(argc, argv);
  } catch (const std::exception& error) {
    return busway::cli::complain(1, error.what());
  }
}
