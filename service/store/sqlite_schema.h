#pragma once

#include "bus/storage/database.h"

namespace busway::service {

using sqlite::Database;

/// The single node's database.
const sqlite::Schema& node_schema();

}  // namespace busway::service
