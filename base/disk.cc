#include "base/disk.h"

#include <unistd.h>

#include <cstdio>
#include <memory>

namespace busway {

void sync_to_disk(const std::filesystem::path& path) {
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::fopen(path.c_str(), "re"),
                                                             std::fclose);
  if (!file || fsync(fileno(file.get())) != 0)
    throw std::filesystem::filesystem_error("cannot sync", path, {errno, std::generic_category()});
}

bool create_private_folder(const std::filesystem::path& folder) {
  namespace fs = std::filesystem;
  fs::path existing = fs::absolute(folder);
  while (!fs::exists(existing)) existing = existing.parent_path();
  if (!fs::create_directories(folder)) return false;
  fs::permissions(folder, fs::perms::owner_all);
  for (fs::path changed = fs::absolute(folder); changed != existing;) {
    changed = changed.parent_path();
    sync_to_disk(changed);
  }
  return true;
}

}  // namespace busway
