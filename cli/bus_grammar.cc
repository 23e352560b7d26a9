#include <fmt/format.h>

#include <filesystem>

#include "base/text.h"
#include "cli/grammar.h"
#include "cli/service_commands.h"

namespace busway::cli {
namespace {

class BusCommands {
 public:
  BusCommands(CLI::App& app, Grammar& grammar) : grammar_(grammar) {
    grammar_
        .add_bus_command(app, "demo",
                         "Show Busway at work: in process, or on JetStream with --nats")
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
  void add_pub(CLI::App& app) {
    CLI::App& command = grammar_.add_bus_command(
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
        ->check(whole_number())
        ->check(CLI::PositiveNumber.description(""));
    grammar_.add_server_options(command);
    command.callback([this] {
      for (const std::string& file : pub_.files) {
        if (file == "-" || std::filesystem::exists(file)) continue;
        throw std::runtime_error(fmt::format(
            "cannot read {}: No such file; events come from files or standard input, and a channel "
            "goes in --type",
            printable(file)));
      }
      (target_.is_service() ? pub_to_service : pub)(target_, pub_);
    });
  }

  void add_sub(CLI::App& app) {
    CLI::App& command = grammar_.add_bus_command(app, "sub", "Print events as JSON Lines");
    command.add_option("CHANNEL", sub_.channels,
                       "Channels or patterns; by default those of the name, or all");
    auto* name = command.add_option("--name", sub_.name, "Resume where this name last stopped");
    command.add_option("--tenant", sub_.tenant, "Only this tenant's events");
    command.add_option("--count", sub_.count, "Stop after this many")->check(whole_number());
    auto* from = command.add_option("--from", sub_.from, "Begin at: now, a sequence or a time");
    command
        .add_flag("--from-start", sub_.from_start, "Begin at the oldest kept, as a new name does")
        ->excludes(from);
    command.add_flag("--exclusive", sub_.exclusive, "Stand by while another member works")
        ->needs(name);
    command.add_flag("--join", sub_.join, "Take a share of the events of a name that is running")
        ->needs(name);
    grammar_.add_server_options(command);
    command.callback([this] { (target_.is_service() ? sub_from_service : sub)(target_, sub_); });
  }

  void add_status(CLI::App& app) {
    CLI::App& command =
        grammar_.add_report(app, "status", "Show streams and backlogs, or change what is kept");
    command.add_option("--resize", status_.resize, "A new size for the stream of events, as 8GiB")
        ->type_name("SIZE")
        ->transform(size_value());
    command.add_option("--resize-dead", status_.resize_dead, "The same for dead letters")
        ->type_name("SIZE")
        ->transform(size_value());
    command
        .add_option("--history", status_.history,
                    "How long to keep handled events, as 7d, or unlimited")
        ->type_name("DURATION");
    grammar_.add_server_options(command);
    grammar_.add_tenant_option(command);
    command.callback([this] {
      if (target_.is_service() && !status_.history.empty())
        throw WrongCall("--history needs --nats");
      (target_.is_service() ? service_status : status)(target_, status_, manner_);
    });
  }

  void add_subscribers(CLI::App& app) {
    CLI::App& command =
        grammar_.add_report(app, "subscribers", "List and manage named subscribers");
    const auto named = [&](const std::string& name, const std::string& help) -> CLI::App& {
      CLI::App& action = grammar_.add_discarding_action(command, name, help);
      action.add_option("NAME", name_)->required();
      return action;
    };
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
    list_by_default(command, [this] { list_subscribers(target_, manner_); });
  }

  void add_dlq(CLI::App& app) {
    CLI::App& command = grammar_.add_report(app, "dlq", "List, redrive and purge dead letters");
    grammar_.add_server_options(command);
    grammar_.add_tenant_option(command);
    command.add_option("--subscriber,--name,--subscription", letters_.subscriber,
                       "Only this subscriber's or subscription's");
    command.add_option("--id", letters_.id, "Only this one");
    command.add_option("--limit", letters_.limit, "Only the oldest so many")->check(whole_number());
    command.add_flag("--denied", letters_.denied, "With --server: denied deliveries instead");
    const auto act = [this](auto on_service, auto on_bus) {
      return
          [=, this] { (target_.is_service() ? on_service : on_bus)(target_, letters_, manner_); };
    };
    add_action(command, "redrive", "Give them back to those that failed them")
        .callback(act(redrive_dead_deliveries, redrive_dead_letters));
    grammar_.add_discarding_action(command, "purge", "Discard them")
        .callback(act(purge_dead_deliveries, purge_dead_letters));
    list_by_default(command, act(list_dead_deliveries, list_dead_letters));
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

  Grammar& grammar_;
  Target& target_ = grammar_.target;
  Manner& manner_ = grammar_.manner;
  PubArguments pub_;
  SubArguments sub_;
  StatusArguments status_;
  LetterArguments letters_;
  CatalogArguments catalog_;
  std::vector<std::string> files_;
  std::string format_;
  std::string name_;
  std::string channel_;
};

}  // namespace

std::shared_ptr<void> add_bus_commands(CLI::App& app, Grammar& grammar) {
  return std::make_shared<BusCommands>(app, grammar);
}

}  // namespace busway::cli
