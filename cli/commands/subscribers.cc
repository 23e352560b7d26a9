#include <boost/json/object.hpp>
#include <fmt/format.h>

#include <busway/admin.h>

#include "base/text.h"
#include "base/time_text.h"
#include "cli/commands/bus_commands.h"
#include "cli/commands/group_table.h"
#include "cli/common/output.h"
#include "cli/common/usage_error.h"

namespace busway::cli {
namespace {

template <class Action>
void discard_backlog(const Target& target, const std::string& group, const std::string& channel,
                     const OutputOptions& output, const std::string& question, Action action) {
  Admin admin(target.bus_address(), target.bus_options());
  if (!output.yes) {
    confirm(fmt::format("{} This discards {} that it has not handled.", question,
                        counted(admin.owed(group, channel), "event")));
  }
  const std::uint64_t discarded = action(admin);
  if (output.json) {
    print_json(boost::json::object{{"discarded", discarded}});
  } else {
    write_out(fmt::format("{} discarded\n", counted(discarded, "event")));
  }
}

Start::Point rewind_point(std::string_view text) {
  if (text == "oldest") return Start::Oldest{};
  if (const auto sequence = parse_number<std::uint64_t>(text)) return Start::Sequence{*sequence};
  if (const auto time = try_parse_time(text)) return *time;
  throw UsageError(
      "--to takes a time with its zone, such as 2026-06-01T12:00:00Z, a sequence, or oldest");
}

}  // namespace

void list_groups(const Target& target, const OutputOptions& output) {
  const auto groups = Admin(target.bus_address(), target.bus_options()).names();
  if (output.json) {
    print_json(client::to_json(groups));
  } else {
    print_groups(groups);
  }
}

void delete_group(const Target& target, const std::string& group, const OutputOptions& output) {
  discard_backlog(target, group, {}, output,
                  fmt::format("Delete the consumer group {}?", quote(group)),
                  [&](Admin& admin) { return admin.delete_name(group); });
}

void skip_backlog(const Target& target, const std::string& group, const OutputOptions& output) {
  discard_backlog(target, group, {}, output, fmt::format("Skip the backlog of {}?", quote(group)),
                  [&](Admin& admin) { return admin.skip_backlog(group); });
}

void rewind_group(const Target& target, const RewindArguments& arguments,
                  const OutputOptions& output) {
  const std::string& group = arguments.group;
  const Start::Point to = rewind_point(arguments.to);
  Admin admin(target.bus_address(), target.bus_options());
  if (!arguments.dry_run && admin.is_running(group))
    throw std::runtime_error(quote(group) + " has a running member; stop every member first");
  std::uint64_t events = admin.preview_rewind(group, to);
  if (const std::size_t keys = admin.parked_keys(group).size(); keys > 0 && events > 0) {
    fmt::print(
        stderr,
        "warning: {} has {}, whose events it will also get from the history, so twice; retry "
        "them first to avoid that\n",
        quote(group), counted(keys, "parked key"));
  }
  if (!arguments.dry_run && events > 0) {
    if (!output.yes)
      confirm(fmt::format("Rewind {}? It will handle {} again.", quote(group),
                          counted(events, "event")));
    events = admin.rewind(group, to);
  }
  if (output.json) {
    print_json(boost::json::object{{"events", events}});
  } else if (events == 0) {
    write_out(
        "Nothing to rewind: the group has handled no event from that point on, or has been rewound "
        "already.\n");
  } else {
    write_out(fmt::format("{} {} be handled again\n", counted(events, "event"),
                          arguments.dry_run ? "would" : "will"));
  }
}

void drop_channel(const Target& target, const std::string& group, const std::string& channel,
                  const OutputOptions& output) {
  discard_backlog(target, group, channel, output,
                  fmt::format("Drop {} from {}?", quote(channel), quote(group)),
                  [&](Admin& admin) { return admin.drop_channel(group, channel); });
}

}  // namespace busway::cli
