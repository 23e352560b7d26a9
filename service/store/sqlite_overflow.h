#pragma once

#include <memory>
#include <string>

#include "service/store/overflow_store.h"
#include "service/store/sqlite_schema.h"

namespace busway::service {

/// The database must outlive the result.
std::unique_ptr<OverflowStore> open_sqlite_overflow(Database& database, std::string tenant);

/// Erases as much of a log's overflow as suits one transaction. Returns false if nothing was left.
bool erase_some_overflow(sqlite::Connection& sql, std::uint64_t log);

}  // namespace busway::service
