#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace busway::rig {

/// A temporary folder that is deleted with this object.
class Scratch {
 public:
  Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch();

  [[nodiscard]] std::string path(std::string_view name = {}) const { return folder_ / name; }
  /// Returns the file's path.
  std::string write(std::string_view name, std::string_view content) const;  // NOLINT(*-nodiscard)

 private:
  std::filesystem::path folder_;
};

/// Empty when there is no such file.
std::string read_file(const std::string& path);

/// `fallback` when the variable is unset or empty.
std::string environment(const char* name, const std::string& fallback = {});

}  // namespace busway::rig
