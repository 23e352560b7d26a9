#pragma once

#include "bindings/admin/stored_history.h"
#include "bindings/journal/journal.h"

namespace busway::journal {

std::unique_ptr<StoredHistory> open_history(std::shared_ptr<Journal> journal);

}  // namespace busway::journal
