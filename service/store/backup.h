#pragma once

#include <cstdint>
#include <string>

namespace busway::service {

struct BackupSummary {
  std::uint64_t database_bytes = 0;
  bool has_master_key = false;
};

/// Copies a single node's database, as it is at one moment, and its key files into a new or empty
/// folder. The node may be running, and its writes do not wait. The copy is on disk when this
/// returns, and has no busway.db unless it is complete. Throws Error.
BackupSummary back_up(const std::string& data_folder, const std::string& backup_folder);

}  // namespace busway::service
