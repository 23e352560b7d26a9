#pragma once

#include <span>
#include <string_view>

namespace busway::service {

struct EmbeddedFile {
  /// From the folder eventing/, such as "console/index.html".
  std::string_view path;
  std::string_view content;
};

/// The files that the build puts into the program.
std::span<const EmbeddedFile> embedded_files();

}  // namespace busway::service
