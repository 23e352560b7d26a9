#include "service/store/backup.h"

#include <fmt/format.h>

#include "base/text.h"
#include "cli/commands/service_commands.h"
#include "cli/common/output.h"

namespace busway::cli {

void backup(const BackupArguments& arguments) {
  constexpr std::string_view scheme = "file://";
  const std::string data =
      arguments.data.substr(arguments.data.starts_with(scheme) ? scheme.size() : 0);
  const service::BackupSummary summary = service::back_up(data, arguments.folder);
  write_out(fmt::format("backed up {} into {}\n", human_bytes(summary.database_bytes),
                        printable(arguments.folder)));
  if (summary.lacks_master_key) {
    fmt::print(stderr,
               "warning: {} has no master.key, so the backup has none. A restore needs the master "
               "key that the service runs with\n",
               printable(arguments.data));
  }
}

}  // namespace busway::cli
