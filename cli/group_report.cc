#include "cli/group_report.h"

#include <fmt/format.h>

#include "base/text.h"
#include "cli/output.h"

namespace busway::cli {

void print_groups(const std::vector<NameStatus>& names) {
  if (names.empty()) {
    write_out("No named subscribers.\n");
    return;
  }
  std::vector<std::vector<std::string>> rows{
      {"SUBSCRIBER", "BACKLOG", "OLDEST", "HOLDS", "TENANT", "CHANNELS"}};
  for (const NameStatus& name : names) {
    rows.push_back(
        {name.name + (name.exclusive ? " (exclusive)" : "") + (name.foreign ? " (foreign)" : ""),
         std::to_string(name.backlog), human_age(name.oldest),
         fmt::format("{:.0f}%", 100 * name.stream_share), name.tenant.empty() ? "-" : name.tenant,
         fmt::format("{}", fmt::join(name.channels, " "))});
  }
  print_table(rows);
  for (const NameStatus& name : names) {
    if (name.stream_share < 0.5) continue;
    fmt::print(stderr,
               "warning: {} is behind, and holds {:.0f}% of the stream; publishers block when that "
               "is full\n",
               quote(name.name), 100 * name.stream_share);
  }
}

}  // namespace busway::cli
