#include <fmt/format.h>

#include <filesystem>

#include "base/text.h"
#include "cli/commands/bus_commands.h"
#include "cli/commands/offline_commands.h"
#include "cli/parse/shared_flags.h"

namespace busway::cli {
namespace {

class BusFlags {
 public:
  BusFlags(CLI::App& app, SharedFlags& shared) : shared_(shared) {
    shared_
        .add_bus_command(app, "demo",
                         "Show Busway at work: in process, or on JetStream with --nats")
        .callback([this] { demo(target_); });
    add_pub(app);
    add_cancel(app);
    add_sub(app);
    add_find(app);
    add_peek(app);
    add_status(app);
    add_subscribers(app);
    add_dlq(app);
    add_catalog(app);
    add_file_commands(app);
  }

 private:
  void add_pub(CLI::App& app) {
    CLI::App& command = shared_.add_bus_command(
        app, "pub", "Publish envelopes or CloudEvents: one, an array, or JSON Lines");
    command.add_option("FILE", pub_.files, "Standard input by default");
    command.add_option("--type", pub_.defaults.type,
                       "Read bare payloads, and publish them on this channel");
    command.add_option("--tenant", pub_.defaults.tenant, "The tenant of events that have none")
        ->envname("BUSWAY_TENANT");
    command.add_option("--source", pub_.defaults.source, "The source of events that have none");
    auto* at =
        command.add_option("--at", pub_.at, "Schedule them for this time, as 2030-01-31T09:00:00Z")
            ->type_name("TIME");
    command.add_option("--after", pub_.after, "Schedule them with this delay, as 90s or 7d")
        ->type_name("DURATION")
        ->excludes(at);
    command
        .add_option("--timeout", target_.timeout_seconds,
                    "How long to wait for space or a confirmation")
        ->type_name("SECONDS")
        ->capture_default_str()
        ->check(CLI::Range(0.001, 1e9).description(""));
    command
        .add_option("--events-per-frame", target_.jetstream.events_per_frame,
                    "The most events in one NATS message")
        ->check(whole_number())
        ->check(CLI::PositiveNumber.description(""));
    shared_.add_server_options(command);
    command.callback([this] {
      for (const std::string& file : pub_.files) {
        if (file == "-" || std::filesystem::exists(file)) continue;
        throw std::runtime_error(fmt::format(
            "cannot read {}: No such file; events come from files or standard input, and a channel "
            "goes in --type",
            printable(file)));
      }
      pub(target_, pub_);
    });
  }

  void add_descriptor_set(CLI::App& command) {
    command
        .add_option("--descriptor-set", target_.descriptor_set,
                    "With --nats: show the Protocol Buffers messages that this describes as JSON")
        ->envname("BUSWAY_DESCRIPTOR_SET")
        ->type_name("FILE");
  }

  void add_cancel(CLI::App& app) {
    CLI::App& command = shared_.add_report(app, "cancel", "Cancel scheduled events");
    command.add_option("ID", cancel_.ids, "As pub printed them")->required();
    command.add_option("--tenant", cancel_.tenant, "The tenant of the events")
        ->envname("BUSWAY_TENANT");
    command.callback([this] { cancel(target_, cancel_, output_); });
  }

  void add_sub(CLI::App& app) {
    CLI::App& command = shared_.add_bus_command(app, "sub", "Print events as JSON Lines");
    command.add_option("CHANNEL", sub_.channels,
                       "Channels or patterns; by default those of the consumer group, or all");
    auto* name = command.add_option("--name", sub_.group,
                                    "Read as this consumer group, and resume where it stopped");
    command.add_option("--tenant", sub_.tenant, "Only this tenant's events")
        ->envname("BUSWAY_TENANT");
    command.add_option("--count", sub_.count, "Stop after this many")->check(whole_number());
    auto* from = command.add_option("--from", sub_.from, "Begin at: now, a sequence or a time");
    command
        .add_flag("--from-start", sub_.from_start,
                  "Begin at the oldest event, as a new consumer group does")
        ->excludes(from);
    command.add_flag("--exclusive", sub_.exclusive, "Stand by while another member works")
        ->needs(name);
    command
        .add_option("--order", sub_.order,
                    "Set the order of the consumer group, for all its members")
        ->check(CLI::IsMember({"by-key", "none"}))
        ->needs(name);
    command.add_flag("--join", sub_.join, "Share the events of a consumer group that is running")
        ->needs(name);
    add_descriptor_set(command);
    shared_.add_server_options(command);
    command.callback([this] { sub(target_, sub_); });
  }

  void add_find(CLI::App& app) {
    CLI::App& command =
        shared_.add_report(app, "find", "Show an event, and what has happened to it");
    command.add_option("ID", find_.id, "The event's ID")->required();
    command.add_option("--source", find_.source, "For a CloudEvent: its source");
    add_descriptor_set(command);
    shared_.add_server_options(command);
    shared_.add_tenant_option(command);
    command.callback([this] { find(target_, find_, output_); });
  }

  void add_peek(CLI::App& app) {
    CLI::App& command = shared_.add_bus_command(
        app, "peek", "Print the events that a consumer group has yet to handle, and take none");
    command.add_option("NAME", peek_.group, "The consumer group")->required();
    command.add_option("--count", peek_.count, "At most this many")
        ->capture_default_str()
        ->check(whole_number());
    add_descriptor_set(command);
    command.callback([this] { peek(target_, peek_); });
  }

  void add_rewind(CLI::App& subscribers) {
    CLI::App& action = shared_.add_discarding_action(
        subscribers, "rewind", "Make a stopped consumer group handle earlier events again");
    action.add_option("NAME", rewind_.group)->required();
    action.add_option("--to", rewind_.to, "A time, as 2030-01-31T09:00:00Z, a sequence, or oldest")
        ->required();
    action.add_flag("--dry-run", rewind_.dry_run, "Only say how many events that is");
    action.callback([this] { rewind_group(target_, rewind_, output_); });
  }

  void add_status(CLI::App& app) {
    CLI::App& command =
        shared_.add_report(app, "status", "Show streams and backlogs, or change what is kept");
    command.add_option("--resize", status_.resize, "A new size for the stream of events, as 8GiB")
        ->type_name("SIZE")
        ->transform(size_value());
    command
        .add_option("--resize-dead", status_.resize_dead,
                    "A new size for the stream of dead letters")
        ->type_name("SIZE")
        ->transform(size_value());
    command
        .add_option("--resize-scheduled", status_.resize_scheduled,
                    "A new size for the stream of scheduled events")
        ->type_name("SIZE")
        ->transform(size_value());
    command
        .add_option("--resize-parked", status_.resize_parked,
                    "A new size for the stream of parked events")
        ->type_name("SIZE")
        ->transform(size_value());
    command
        .add_option("--history", status_.history,
                    "How long to keep handled events, as 7d, or unlimited")
        ->type_name("DURATION");
    command.add_option("--compression", status_.compression, "Whether new events are compressed")
        ->check(CLI::IsMember({"on", "off"}));
    command.add_flag("--encrypt", status_.encrypt,
                     "Encrypt from now on with the first key in BUSWAY_ENCRYPTION_KEYS");
    shared_.add_server_options(command);
    shared_.add_tenant_option(command);
    command.callback([this] { status(target_, status_, output_); });
  }

  void add_subscribers(CLI::App& app) {
    CLI::App& command = shared_.add_report(app, "subscribers", "List and manage consumer groups");
    const auto add_key_action = [&](const std::string& name, const std::string& help) -> CLI::App& {
      CLI::App& action = add_action(command, name, help);
      action.add_option("NAME", group_)->required();
      action.add_option("KEY", key_)->required();
      return action;
    };
    add_action(command, "parked", "List a consumer group's parked keys")
        .callback([this] { list_parked_keys(target_, group_, output_); })
        ->add_option("NAME", group_)
        ->required();
    add_key_action("retry", "Retry a parked key now").callback([this] {
      retry_parked_key(target_, {group_, key_}, output_);
    });
    add_key_action("dead-letter", "Move a parked key's events to the dead letters")
        .callback([this] { dead_letter_parked_key(target_, {group_, key_}, output_); });
    const auto add_group_action = [&](const std::string& name,
                                      const std::string& help) -> CLI::App& {
      CLI::App& action = shared_.add_discarding_action(command, name, help);
      action.add_option("NAME", group_)->required();
      return action;
    };
    add_group_action("delete", "Delete a consumer group").callback([this] {
      delete_group(target_, group_, output_);
    });
    add_group_action("skip", "Skip a consumer group's backlog").callback([this] {
      skip_backlog(target_, group_, output_);
    });
    add_group_action("drop-channel", "Stop keeping a channel for a consumer group")
        .callback([this] { drop_channel(target_, group_, channel_, output_); })
        ->add_option("CHANNEL", channel_)
        ->required();
    add_rewind(command);
    list_by_default(command, [this] { list_groups(target_, output_); });
  }

  void add_dlq(CLI::App& app) {
    CLI::App& command = shared_.add_report(app, "dlq", "List, redrive and purge dead letters");
    shared_.add_server_options(command);
    shared_.add_tenant_option(command);
    command.add_option("--subscriber,--name,--subscription", dlq_.subscriber,
                       "Only this subscriber's or subscription's");
    command.add_option("--id", dlq_.id, "Only this one");
    command.add_option("--limit", dlq_.limit, "At most this many, oldest first")
        ->check(whole_number());
    add_descriptor_set(command);
    command.add_flag("--denied", dlq_.denied, "With --server: denied deliveries instead");
    add_action(command, "redrive", "Deliver them again to the subscribers that failed them")
        .callback([this] { redrive_dead_letters(target_, dlq_, output_); })
        ->add_option("--payload", dlq_.payload_file,
                     "With --id, on a bus: a new payload for the event, or - for standard input")
        ->type_name("FILE");
    shared_.add_discarding_action(command, "purge", "Discard them").callback([this] {
      purge_dead_letters(target_, dlq_, output_);
    });
    list_by_default(command, [this] { list_dead_letters(target_, dlq_, output_); });
  }

  void add_catalog(CLI::App& app) {
    CLI::App& command = *app.add_subcommand("catalog", "List the built-in channels, or show one");
    auto* channel = command.add_option("CHANNEL", catalog_.channel);
    auto* json = command.add_flag("--json", output_.json, "Print JSON");
    command.add_flag("--markdown", catalog_.markdown, "Print the whole reference page")
        ->excludes(json)
        ->excludes(channel);
    command.callback([this] { show_catalog(catalog_, output_); });
    app.add_subcommand("asyncapi", "Print the channels' AsyncAPI 3.0 description")
        ->callback(show_asyncapi)
        ->add_flag("--json", output_.json, "It is always JSON");
  }

  void add_file_commands(CLI::App& app) {
    CLI::App& check = *app.add_subcommand("validate", "Check files of envelopes or CloudEvents");
    check.add_option("FILE", files_, "Standard input by default");
    check.add_flag("--json", output_.json, "Print JSON");
    check.callback([this] { validate(files_, output_); });

    CLI::App& change =
        *app.add_subcommand("convert", "Write events in another format, as JSON Lines");
    change.add_option("FILE", files_, "Standard input by default");
    change.add_option("--to", format_)
        ->required()
        ->check(CLI::IsMember({"cloudevents", "a3s", "envelope"}));
    change.callback([this] { convert(files_, format_); });
  }

  SharedFlags& shared_;
  Target& target_ = shared_.target;
  OutputOptions& output_ = shared_.output;
  PubArguments pub_;
  CancelArguments cancel_;
  SubArguments sub_;
  FindArguments find_;
  PeekArguments peek_;
  RewindArguments rewind_;
  StatusArguments status_;
  DlqArguments dlq_;
  CatalogArguments catalog_;
  std::vector<std::string> files_;
  std::string format_;
  std::string group_;
  std::string channel_;
  std::string key_;
};

}  // namespace

std::shared_ptr<void> add_bus_commands(CLI::App& app, SharedFlags& shared) {
  return std::make_shared<BusFlags>(app, shared);
}

}  // namespace busway::cli
