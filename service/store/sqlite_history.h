#pragma once

#include "service/store/history_store.h"
#include "service/store/sqlite_schema.h"

namespace busway::service {

std::unique_ptr<HistoryStore> open_sqlite_history(Database& database, std::string tenant,
                                                  std::uint64_t budget);

/// Erases a little of a log's history. Returns false if there was nothing left to erase.
bool erase_some_history(sqlite::Connection& sql, std::uint64_t log);

}  // namespace busway::service
