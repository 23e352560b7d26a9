#include <fmt/format.h>

#include <busway/busway.h>

#include "bus/cloudevents/reader.h"
#include "bus/event/channel_name.h"
#include "bus/event/event_wire.h"
#include "cli/commands.h"
#include "cli/input.h"
#include "cli/output.h"

namespace busway::cli {
namespace {

JsonStream::Parser parser_for(const PubArguments& arguments) {
  if (!arguments.type.empty()) {
    return [&](std::string_view text) {
      return EventWire::encode(
          {.type = arguments.type, .tenant = arguments.tenant, .source = arguments.source},
          Json{text}, Destination::bus);
    };
  }
  const Reading reading{[&](Envelope& envelope) {
    if (envelope.tenant.empty()) envelope.tenant = arguments.tenant;
    if (envelope.source.empty()) envelope.source = arguments.source;
  }};
  return [reading](std::string_view text) { return cloudevents::read_either(text, reading); };
}

}  // namespace

void pub(const Target& target, const PubArguments& arguments) {
  if (!arguments.type.empty()) check_call([&] { check_channel_name(arguments.type); });
  check_readable(arguments.files);
  const auto bus = open(target.address(), target.options());
  std::uint64_t stored = 0;
  std::uint64_t unknown = 0;
  std::string problem;
  try {
    read_events(arguments.files, parser_for(arguments),
                {[&](const Event& event, const Place&) {
                   bus->publish_async(event);
                   ++stored;
                 },
                 [](const std::string& place, const Error& error) {
                   throw std::runtime_error(fmt::format("{}: {}", place, error.what()));
                 }});
  } catch (const std::runtime_error& error) {
    problem = error.what();
  }
  try {
    bus->flush();
  } catch (const PublishError& error) {
    for (const PublishFailure& failure : error.failures()) {
      stored -= failure.events.size();
      if (failure.code == ErrorCode::outcome_unknown) unknown += failure.events.size();
    }
    // It concerns earlier events than any other problem does.
    problem = error.what();
  }
  if (!problem.empty()) {
    throw std::runtime_error(fmt::format("{}; {} stored{}", problem, counted(stored, "event"),
                                         unknown > 0 ? fmt::format(", {} perhaps", unknown) : ""));
  }
  fmt::print(stderr, "{} stored\n", counted(stored, "event"));
}

}  // namespace busway::cli
