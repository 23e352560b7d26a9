#include <fmt/format.h>

#include "bus/catalog/channel_name.h"
#include "cli/commands/bus_commands.h"
#include "cli/common/duration.h"
#include "cli/common/usage_error.h"

namespace busway::cli {
namespace {

std::optional<Due> parse_due(const PubArguments& arguments) {
  if (arguments.after) return parse_duration("--after", *arguments.after);
  if (!arguments.at) return {};
  try {
    return Time::parse(*arguments.at);
  } catch (const Error& error) {
    throw UsageError(fmt::format("--at: {}", error.what()));
  }
}

}  // namespace

void pub(const Target& target, const PubArguments& arguments) {
  const std::string& type = arguments.defaults.type;
  if (!type.empty()) check_usage([&] { check_channel_name(type); });
  check_readable(arguments.files);
  const std::optional<Due> due = parse_due(arguments);
  const std::unique_ptr<Publisher> publisher =
      due ? open_scheduling_publisher(target, arguments.defaults, *due)
          : open_publisher(target, arguments.defaults);
  std::optional<std::string> problem;
  try {
    read_events(arguments.files, [&](std::string_view text) { return publisher->parse(text); },
                {.on_event = [&](const Event& event,
                                 const InputLocation& at) { publisher->publish(event, at); },
                 .on_error =
                     [](const std::string& location, const Error& error) {
                       throw std::runtime_error(fmt::format("{}: {}", location, error.what()));
                     },
                 .before_waiting = [&] { publisher->before_waiting(); }});
  } catch (const std::runtime_error& error) {
    problem = error.what();
  }
  // A failure here concerns earlier events than any other problem does, so it is the one to report.
  if (auto failure = publisher->finish()) problem = std::move(failure);

  const client::PublishCounts counts = publisher->counts();
  const std::string stored = counted(counts.stored, "event") + (due ? " scheduled" : " stored");
  if (problem) {
    throw std::runtime_error(fmt::format(
        "{}; {}{}", *problem, stored,
        counts.unconfirmed > 0 ? fmt::format(", and {} more may be", counts.unconfirmed) : ""));
  }
  fmt::print(stderr, "{}{}\n", stored,
             counts.duplicates > 0 ? fmt::format(", {} of them before", counts.duplicates) : "");
}

}  // namespace busway::cli
