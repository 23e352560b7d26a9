#include "service/api/embedded.h"

namespace busway::service {

std::span<const EmbeddedFile> embedded_files() {
#include "service/embedded_files.h"
  return files;
}

}  // namespace busway::service
