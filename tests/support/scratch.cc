#include "tests/support/scratch.h"

#include <cstdlib>
#include <fstream>
#include <sstream>

#include "base/uuid.h"

namespace busway::rig {

Scratch::Scratch()
    : folder_(std::filesystem::temp_directory_path() / ("busway-" + random_token())) {
  std::filesystem::create_directory(folder_);
}

Scratch::~Scratch() {
  std::error_code ignored;
  std::filesystem::remove_all(folder_, ignored);
}

std::string Scratch::write(std::string_view name, std::string_view content) const {
  std::ofstream file(path(name), std::ios::binary);
  if (!(file << content).flush()) throw std::runtime_error("cannot write " + path(name));
  return path(name);
}

std::string read_file(const std::string& path) {
  std::ostringstream content;
  content << std::ifstream(path, std::ios::binary).rdbuf();
  return std::move(content).str();
}

std::string environment(const char* name, const std::string& fallback) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): nothing sets any
  return value == nullptr || *value == '\0' ? fallback : value;
}

}  // namespace busway::rig
