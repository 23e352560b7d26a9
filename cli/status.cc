#include <fmt/format.h>

#include <busway/admin.h>

#include "cli/commands.h"
#include "cli/name_report.h"
#include "cli/output.h"
#include "eventing/api/bus_json.h"

namespace busway::cli {

void status(const Target& target, const StatusArguments& arguments, const Manner& manner) {
  Admin admin(target.address(), target.options());
  if (arguments.resize) admin.resize(*arguments.resize);
  if (arguments.resize_dead) admin.resize(*arguments.resize_dead, Admin::Stream::dead_letters);
  const std::vector<StreamStatus> streams = admin.streams();
  const std::uint64_t dead_letters = streams.empty() ? 0 : streams.at(1).messages;
  if (manner.json) {
    print_json(eventing::bus_json(streams, admin.names(), dead_letters));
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
  write_out("\n");
  print_names(admin.names());
  write_out(fmt::format("\n{}\n", counted(dead_letters, "dead letter")));
}

}  // namespace busway::cli
