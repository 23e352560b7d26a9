#pragma once

#include <string_view>

namespace busway::service {

/// A file that the build compiles into the program. embed.cmake generates arrays of these.
struct EmbeddedFile {
  /// Relative to service/, such as "console/index.html".
  std::string_view path;
  std::string_view content;
};

}  // namespace busway::service
