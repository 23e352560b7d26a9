#include <fmt/format.h>

#include <busway/admin.h>

#include "cli/commands.h"
#include "cli/duration.h"
#include "cli/group_report.h"
#include "cli/output.h"
#include "service/api/bus_json.h"

namespace busway::cli {

void status(const Target& target, const StatusArguments& arguments, const Manner& manner) {
  Admin admin(target.address(), target.options());
  if (arguments.resize) admin.resize(*arguments.resize);
  if (arguments.resize_dead) admin.resize(*arguments.resize_dead, Admin::Stream::dead_letters);
  if (!arguments.history.empty()) {
    admin.set_history(arguments.history == "unlimited"
                          ? std::nullopt
                          : std::optional(parse_duration("--history", arguments.history)));
  }
  const auto history = admin.history();
  const std::vector<StreamStatus> streams = admin.streams();
  const std::uint64_t dead_letters = admin.dead_letter_count();
  if (manner.json) {
    boost::json::object report = service::bus_json(streams, admin.names(), dead_letters);
    report["history_ms"] = history ? boost::json::value(history->count()) : nullptr;
    print_json(report);
    return;
  }
  if (streams.empty()) {
    write_out("No bus has opened this namespace yet.\n");
    return;
  }
  std::vector<std::vector<std::string>> rows{
      {"STREAM", "USED", "SIZE", "MESSAGES", "SEQUENCES", "REPLICAS"}};
  for (const StreamStatus& stream : streams) {
    rows.push_back({stream.name, human_bytes(stream.bytes), human_bytes(stream.max_bytes),
                    std::to_string(stream.messages),
                    stream.messages == 0
                        ? "-"
                        : fmt::format("{}-{}", stream.first_sequence, stream.last_sequence),
                    std::to_string(stream.replicas)});
  }
  print_table(rows);
  write_out(fmt::format(
      "\nHistory: {}\n\n",
      history ? format_duration(*history) : "unlimited, so events are trimmed only to make room"));
  print_groups(admin.names());
  write_out(fmt::format("\n{}\n", counted(dead_letters, "dead letter")));
}

}  // namespace busway::cli
