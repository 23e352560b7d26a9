#pragma once

#include <cstdint>
#include <string>

namespace busway::service {

struct BackupSummary {
  std::uint64_t database_bytes = 0;
  bool lacks_master_key = false;
};

/// Copies a single node's database and key files, and a bus's journal, into a new or empty folder.
/// Each database is copied as it is at one moment. Its program may be running, and its writes do
/// not wait. The copy is on disk when this returns, and has only databases that are complete.
/// Throws Error.
BackupSummary back_up(const std::string& data_folder, const std::string& backup_folder);

}  // namespace busway::service
