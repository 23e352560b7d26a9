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
  std::vector<Row> rows{{"GROUP", "BACKLOG", "OLDEST", "HOLDS", "TENANT", "CHANNELS"}};
  for (const NameStatus& group : groups) {
    rows.push_back(
        {group.name + (group.exclusive ? " (exclusive)" : "") + (group.foreign ? " (foreign)" : ""),
         std::to_string(group.backlog), human_age(group.oldest),
         fmt::format("{:.0f}%", 100 * group.stream_share), group.tenant, cell(group.channels)});
  }
  print_table(rows);
  for (const NameStatus& group : groups) {
    if (group.stream_share < 0.5) continue;
    fmt::print(stderr,
               "warning: the consumer group {} is behind, and holds {:.0f}% of the stream; "
               "publishers block when the stream is full\n",
               quote(group.name), 100 * group.stream_share);
  }
}

}  // namespace busway::cli
