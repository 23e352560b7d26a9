#include "service/store/backup.h"

#include <filesystem>
#include <fstream>

#include "base/disk.h"
#include "bus/delivery/service_hooks.h"
#include "service/common/errors.h"
#include "service/store/sqlite_schema.h"

namespace busway::service {
namespace {

namespace fs = std::filesystem;

void make_backup_folder(const std::string& folder) {
  if (!create_private_folder(folder) && !fs::is_empty(folder)) {
    fail(ErrorCode::conflict, "{} is not empty; give a new folder for each backup",
         printable(folder));
  }
}

void copy_key_files(const fs::path& data_folder, const fs::path& backup_folder) {
  for (const char* name : {"admin.key", "master.key"}) {
    if (!fs::exists(data_folder / name)) continue;
    fs::copy_file(data_folder / name, backup_folder / name);
    sync_to_disk(backup_folder / name);
  }
}

// VACUUM INTO reads one snapshot, so writes neither restart it nor appear in it.
void copy_database(sqlite::Connection& source, const std::string& target) {
  // SQLite would take a relative name that begins with "file:" for a URI.
  const std::string draft = fs::absolute(target + ".partial");
  // The copy will contain events, so it is made private before it is filled.
  std::ofstream(draft).close();
  fs::permissions(draft, fs::perms::owner_read | fs::perms::owner_write);
  source.change("VACUUM INTO ?", draft);
  sync_to_disk(draft);
  fs::rename(draft, target);
}

}  // namespace

BackupSummary back_up(const std::string& data_folder, const std::string& backup_folder) {
  BackupSummary summary;
  try {
    // The bus's journal is copied last. So an event that the node's copy counts as relayed is in
    // it.
    std::vector<std::string> files;
    for (const char* file : {node_schema().file, journal_file}) {
      if (fs::exists(fs::path(data_folder) / file)) files.emplace_back(file);
    }
    if (files.empty()) {
      fail(ErrorCode::not_found,
           "{} has no busway.db or journal.db; give the --data folder of a single node, or the "
           "folder of a file:// bus. On NATS, the state is in the servers' stores, so copy those "
           "as docs/deployment.md says",
           printable(data_folder));
    }
    make_backup_folder(backup_folder);
    try {
      copy_key_files(data_folder, backup_folder);
      for (const std::string& file : files) {
        sqlite::Connection source(fs::path(data_folder) / file, SQLITE_OPEN_READONLY);
        copy_database(source, fs::path(backup_folder) / file);
        summary.database_bytes += fs::file_size(fs::path(backup_folder) / file);
      }
      sync_to_disk(backup_folder);
    } catch (const std::exception&) {
      for (const auto& file : fs::directory_iterator(backup_folder)) fs::remove(file);
      throw;
    }
    summary.lacks_master_key =
        files.front() == node_schema().file && !fs::exists(backup_folder + "/master.key");
    return summary;
  } catch (const fs::filesystem_error& error) {
    fail(ErrorCode::unavailable, "cannot back up {} into {}: {}", printable(data_folder),
         printable(backup_folder), error.code().message());
  }
}

}  // namespace busway::service
