#include "tests/support/faulty_disk.h"

#include <fcntl.h>
#include <sqlite3.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <filesystem>
#include <map>
#include <mutex>
#include <optional>
#include <random>
#include <span>
#include <utility>
#include <vector>

namespace busway::rig {
namespace {

constexpr std::string_view durable_suffix = ".durable";

/// A write, or without bytes a truncation at the offset.
struct DiskChange {
  std::int64_t offset;
  std::optional<std::string> bytes{};
};

struct FaultyDisk {
  struct OpenFile {
    std::string path;
    const sqlite3_io_methods* real;
    sqlite3_io_methods wrapped;
  };

  sqlite3_vfs* real = sqlite3_vfs_find(nullptr);
  sqlite3_vfs wrapped = *real;
  std::atomic<bool> is_full = false;

  std::mutex mutex;
  std::map<sqlite3_file*, OpenFile> files;
  /// Unset unless copies are kept.
  std::optional<std::mt19937_64> random;
  bool honours_sync = true;
  std::map<std::string, std::vector<DiskChange>> unsynced;
};

FaultyDisk& faulty_disk();

void apply_to_copy(const std::string& path, std::span<const DiskChange> changes) {
  const std::string copy = path + std::string(durable_suffix);
  const int file = ::open(copy.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600);  // NOLINT(*-vararg)
  for (const auto& [offset, bytes] : changes) {
    const bool is_done = bytes ? pwrite(file, bytes->data(), bytes->size(), offset) >= 0
                               : ftruncate(file, offset) == 0;
    if (!is_done) std::abort();
  }
  close(file);
}

// Returns the file's real methods.
const sqlite3_io_methods& note_change(sqlite3_file* file, DiskChange change) {
  FaultyDisk& disk = faulty_disk();
  const std::scoped_lock lock(disk.mutex);
  const FaultyDisk::OpenFile& open = disk.files.at(file);
  if (!disk.random) return *open.real;
  if (disk.honours_sync && (*disk.random)() % 8 == 0) apply_to_copy(open.path, {&change, 1});
  disk.unsynced[open.path].push_back(std::move(change));
  return *open.real;
}

int write_file(sqlite3_file* file, const void* data, int size, sqlite3_int64 offset) {
  if (faulty_disk().is_full) return SQLITE_FULL;
  return note_change(file, {offset, std::string(static_cast<const char*>(data), size)})
      .xWrite(file, data, size, offset);
}

int truncate_file(sqlite3_file* file, sqlite3_int64 size) {
  return note_change(file, {size}).xTruncate(file, size);
}

int sync_file(sqlite3_file* file, int flags) {
  FaultyDisk& disk = faulty_disk();
  std::unique_lock lock(disk.mutex);
  const FaultyDisk::OpenFile& open = disk.files.at(file);
  const std::vector<DiskChange> changes = std::exchange(disk.unsynced[open.path], {});
  if (disk.random && disk.honours_sync) apply_to_copy(open.path, changes);
  const sqlite3_io_methods& real = *open.real;
  lock.unlock();
  return real.xSync(file, flags);
}

int open_file(sqlite3_vfs* /*vfs*/, const char* path, sqlite3_file* file, int flags, int* result) {
  FaultyDisk& disk = faulty_disk();
  const int status = disk.real->xOpen(disk.real, path, file, flags, result);
  if (status != SQLITE_OK || path == nullptr) return status;
  const std::scoped_lock lock(disk.mutex);
  FaultyDisk::OpenFile& open = disk.files[file] = {path, file->pMethods, *file->pMethods};
  open.wrapped.xWrite = write_file;
  open.wrapped.xTruncate = truncate_file;
  open.wrapped.xSync = sync_file;
  file->pMethods = &open.wrapped;
  return status;
}

int delete_file(sqlite3_vfs* /*vfs*/, const char* path, int sync_folder) {
  FaultyDisk& disk = faulty_disk();
  {
    const std::scoped_lock lock(disk.mutex);
    disk.unsynced.erase(path);
    std::filesystem::remove(path + std::string(durable_suffix));
  }
  return disk.real->xDelete(disk.real, path, sync_folder);
}

FaultyDisk& faulty_disk() {
  static FaultyDisk* const disk = [] {
    auto* made = new FaultyDisk;
    made->wrapped.zName = "faulty";
    made->wrapped.xOpen = open_file;
    made->wrapped.xDelete = delete_file;
    sqlite3_vfs_register(&made->wrapped, /*makeDflt=*/1);
    return made;
  }();
  return *disk;
}

}  // namespace

void set_disk_full(bool is_full) { faulty_disk().is_full = is_full; }

void keep_what_survives_power_cut(std::uint64_t seed, bool honours_sync) {
  FaultyDisk& disk = faulty_disk();
  const std::scoped_lock lock(disk.mutex);
  disk.random.emplace(seed);
  disk.honours_sync = honours_sync;
}

void apply_power_cut(const std::string& folder) {
  namespace fs = std::filesystem;
  const std::vector<fs::path> files(fs::directory_iterator(folder), {});
  for (const fs::path& file : files) {
    if (file.extension() != durable_suffix) fs::remove(file);
  }
  for (const fs::path& file : files) {
    if (file.extension() == durable_suffix) fs::copy_file(file, fs::path(file).replace_extension());
  }
}

}  // namespace busway::rig
