#include "service/store/backup.h"

#include <fmt/format.h>

#include "base/text.h"
#include "cli/commands/service_commands.h"
#include "cli/common/output.h"

namespace busway::cli {

void backup(const BackupArguments& arguments) {
  const service::BackupSummary summary = service::back_up(arguments.data, arguments.folder);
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
