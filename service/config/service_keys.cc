#include "service/config/service_keys.h"

#include <fcntl.h>
#include <unistd.h>

#include <filesystem>

#include "base/crypto.h"
#include "base/text_file.h"
#include "bus/delivery/log.h"
#include "service/common/errors.h"

namespace busway::service {
namespace {

constexpr std::size_t shortest_admin_key = 16;

bool write_and_sync(const std::string& path, int flags, std::string_view text) {
  const int file = ::open(path.c_str(), flags | O_CLOEXEC, S_IRUSR | S_IWUSR);
  if (file < 0) return false;
  const bool written =
      (text.empty() || write(file, text.data(), text.size()) == std::ssize(text)) &&
      fsync(file) == 0;
  return close(file) == 0 && written;
}

// The file is written atomically and synced, because secrets are about to be encrypted with the
// key.
void save_key(const std::string& folder, const std::string& file, const std::string& key) {
  const std::string draft = file + ".new";
  if (!write_and_sync(draft, O_WRONLY | O_CREAT | O_TRUNC, key + '\n') ||
      std::rename(draft.c_str(), file.c_str()) != 0 || !write_and_sync(folder, O_RDONLY, "")) {
    fail(ErrorCode::unavailable, "cannot save {}: {}", printable(file),
         std::generic_category().message(errno));
  }
}

std::vector<std::string> saved_keys(const ServiceOptions& options, std::string_view kind,
                                    const std::string& new_key) {
  const std::string file = fmt::format("{}/{}.key", options.data, kind);
  if (std::filesystem::exists(file)) {
    report(options.logger, LogLevel::info, "the {} key is in {}", kind, printable(file));
  } else {
    save_key(options.data, file, new_key);
    report(options.logger, LogLevel::warning, "made the {} key, and saved it in {}", kind,
           printable(file));
  }
  return read_keys(file);
}

}  // namespace

std::vector<std::string> split_keys(std::string_view list) {
  std::vector<std::string> keys;
  while (!list.empty()) {
    if (const std::string_view key = trim(take_until(list, ',')); !key.empty())
      keys.emplace_back(key);
  }
  return keys;
}

std::vector<std::string> read_keys(const std::string& file) {
  std::string text = read_text_file(file);
  std::ranges::replace(text, '\n', ',');
  std::vector<std::string> keys = split_keys(text);
  if (keys.empty()) refuse("cannot read a key from {}", printable(file));
  return keys;
}

void complete_own_keys(ServiceOptions& options) {
  if (!options.data.empty() && options.admin_keys.empty()) {
    options.admin_keys = saved_keys(options, "admin", "bwa_" + hex(random_bytes(24)));
  }
  if (!options.data.empty() && options.master_keys.empty()) {
    options.master_keys = saved_keys(options, "master", base64_encode(random_bytes(32)));
  }
  for (const std::string& key : options.admin_keys) {
    if (key.size() < shortest_admin_key) {
      report(options.logger, LogLevel::warning,
             "an admin key has under {} characters, and could be guessed", shortest_admin_key);
    }
  }
}

}  // namespace busway::service
