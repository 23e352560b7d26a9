#pragma once

#include "bindings/admin/admin_backend.h"

// The calls of Admin that read stored events. They are the same for JetStream and for a folder.
namespace busway {

std::vector<FoundEvent> find_event(AdminBackend& backend, std::string_view id,
                                   const std::function<void(double)>& on_progress);
std::vector<StoredEvent> peek_backlog(AdminBackend& backend, std::string_view group,
                                      std::size_t limit);
std::uint64_t rewind_group(AdminBackend& backend, std::string_view group, const Start::Point& to,
                           bool is_preview);

}  // namespace busway
