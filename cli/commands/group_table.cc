#include "cli/commands/group_table.h"

#include <fmt/format.h>

#include "base/text.h"
#include "cli/common/output.h"

namespace busway::cli {

void print_groups(const std::vector<NameStatus>& groups) {
  if (groups.empty()) {
    write_out("No consumer groups.\n");
    return;
  }
  std::vector<Row> rows{{"GROUP", "BACKLOG", "OLDEST", "HOLDS", "ORDER", "PARKED_KEYS",
                         "PARKED_EVENTS", "TENANT", "CHANNELS"}};
  for (const NameStatus& group : groups) {
    rows.push_back(
        {group.name + (group.exclusive ? " (exclusive)" : "") + (group.foreign ? " (foreign)" : ""),
         std::to_string(group.backlog), human_age(group.oldest),
         fmt::format("{:.0f}%", 100 * group.stream_share), group.ordered ? "by key" : "none",
         std::to_string(group.parked_keys), std::to_string(group.parked_events), group.tenant,
         cell(group.channels)});
  }
  print_table(rows);
  for (const NameStatus& group : groups) {
    if (group.last_error.empty()) continue;
    write_out(fmt::format("The last error of a parked key of {}: {}\n", quote(group.name),
                          printable(group.last_error, 400)));
  }
  for (const NameStatus& group : groups) {
    if (group.stream_share < 0.5) continue;
    fmt::print(stderr,
               "warning: the consumer group {} is behind, and holds {:.0f}% of the stream; "
               "publishers block when the stream is full\n",
               quote(group.name), 100 * group.stream_share);
  }
}

}  // namespace busway::cli
