#include "eventing/api/embedded.h"

namespace busway::eventing {

std::span<const EmbeddedFile> embedded_files() {
#include "eventing/embedded_files.h"
  return files;
}

}  // namespace busway::eventing
