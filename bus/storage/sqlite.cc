#include "bus/storage/sqlite.h"

#include "base/fail.h"
#include "base/text.h"

namespace busway::sqlite {
namespace {

constexpr int busy_timeout_ms = 5000;

[[noreturn]] void fail_with(sqlite3* database) {
  const std::string message = fmt::format("SQLite says: {}", sqlite3_errmsg(database));
  if (sqlite3_errcode(database) == SQLITE_FULL) throw DiskFull(message);
  throw Error(ErrorCode::unavailable, message);
}

}  // namespace

// A null pointer would bind NULL.
void Rows::bind(int index, std::string_view text) {
  sqlite3_bind_text64(statement_.get(), index, text.empty() ? "" : text.data(), text.size(),
                      SQLITE_STATIC, SQLITE_UTF8);
}

void Rows::bind(int index, Blob blob) {
  sqlite3_bind_blob64(statement_.get(), index, blob.bytes.empty() ? "" : blob.bytes.data(),
                      blob.bytes.size(), SQLITE_STATIC);
}

bool Rows::next() {
  const int status = sqlite3_step(statement_.get());
  if (status != SQLITE_ROW && status != SQLITE_DONE) fail_with(sqlite3_db_handle(statement_.get()));
  return status == SQLITE_ROW;
}

std::uint64_t Rows::number(int column) const {
  return sqlite3_column_int64(statement_.get(), column);
}

std::string_view Rows::view(int column) const {
  const auto* data = static_cast<const char*>(sqlite3_column_blob(statement_.get(), column));
  return {data, data + sqlite3_column_bytes(statement_.get(), column)};
}

Connection::Connection(const std::string& file, int flags) : database_(nullptr, sqlite3_close_v2) {
  sqlite3* database = nullptr;
  const int status = sqlite3_open_v2(file.c_str(), &database, flags | SQLITE_OPEN_NOMUTEX, nullptr);
  database_.reset(database);
  if (status != SQLITE_OK) {
    fail(ErrorCode::unavailable, "cannot open {}: {}", printable(file), sqlite3_errstr(status));
  }
  sqlite3_busy_timeout(database, busy_timeout_ms);
}

void Connection::run_script(const char* sql) {
  if (sqlite3_exec(database_.get(), sql, nullptr, nullptr, nullptr) != SQLITE_OK)
    fail_with(database_.get());
}

void Connection::count_wal_pages_in(int& pages) {
  const auto store = [](void* target, sqlite3* /*database*/, const char* /*name*/, int count) {
    *static_cast<int*>(target) = count;
    return SQLITE_OK;
  };
  sqlite3_wal_hook(database_.get(), store, &pages);
}

bool Connection::try_checkpoint(int mode) {
  sqlite3_busy_timeout(database_.get(), 0);
  const int status = sqlite3_wal_checkpoint_v2(database_.get(), nullptr, mode, nullptr, nullptr);
  sqlite3_busy_timeout(database_.get(), busy_timeout_ms);
  return status == SQLITE_OK;
}

sqlite3_stmt* Connection::prepared(const char* sql) {
  auto& statement = statements_.try_emplace(sql, nullptr, sqlite3_finalize).first->second;
  if (!statement) {
    sqlite3_stmt* made = nullptr;
    if (sqlite3_prepare_v3(database_.get(), sql, -1, SQLITE_PREPARE_PERSISTENT, &made, nullptr) !=
        SQLITE_OK) {
      fail_with(database_.get());
    }
    statement.reset(made);
  }
  return statement.get();
}

}  // namespace busway::sqlite
