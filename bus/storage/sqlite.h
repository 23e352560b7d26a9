#pragma once

#include <sqlite3.h>

#include <concepts>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include <busway/error.h>

// SQLite's C API with ownership and exceptions. Every failure is an Error.
namespace busway::sqlite {

/// The disk had no space, and nothing was changed.
class DiskFull : public Error {
 public:
  explicit DiskFull(const std::string& message) : Error(ErrorCode::unavailable, message) {}
};

struct Blob {
  std::string_view bytes;
};

/// One execution of a statement. The bound values must outlive it.
class Rows {
 public:
  explicit Rows(sqlite3_stmt* statement) : statement_(statement, sqlite3_reset) {}

  void bind(int index, std::string_view text);
  void bind(int index, Blob blob);
  template <std::integral Number>
  void bind(int index, Number number) {
    sqlite3_bind_int64(statement_.get(), index, static_cast<std::int64_t>(number));
  }

  /// Moves to the next row, or to the first on the first call. Returns false after the last.
  bool next();
  [[nodiscard]] std::uint64_t number(int column) const;
  [[nodiscard]] std::string bytes(int column) const { return std::string(view(column)); }
  /// Valid until `next` is called.
  [[nodiscard]] std::string_view view(int column) const;

 private:
  std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> statement_;
};

/// One thread at a time may use it.
class Connection {
 public:
  Connection(const std::string& file, int flags);
  /// Borrows a connection.
  explicit Connection(sqlite3* database) : database_(database, [](sqlite3*) { return 0; }) {}

  /// `sql` must be a literal, because its prepared statement is cached under its address.
  template <class... Values>
  Rows query(const char* sql, const Values&... values) {
    Rows rows(prepared(sql));
    [[maybe_unused]] int index = 0;  // NOLINT(*-const-correctness): there may be no values
    (rows.bind(++index, values), ...);
    return rows;
  }

  /// Returns how many rows it changed.
  template <class... Values>
  int change(const char* sql, const Values&... values) {
    query(sql, values...).next();
    return sqlite3_changes(database_.get());
  }

  /// The first column of the first row, or 0 when there is no row.
  template <class... Values>
  std::uint64_t number(const char* sql, const Values&... values) {
    Rows rows = query(sql, values...);
    return rows.next() ? rows.number(0) : 0;
  }

  void run_script(const char* sql);
  /// Turns automatic checkpoints off, and stores the write-ahead log's length after each commit.
  void count_wal_pages_in(int& pages);
  /// It waits for no other connection, and returns false when it could not finish.
  bool try_checkpoint(int mode);
  [[nodiscard]] std::uint64_t last_row() const {
    return sqlite3_last_insert_rowid(database_.get());
  }

  /// Commits what `work` does, or rolls it back and throws.
  template <class Function>
  void transaction(Function work) {
    try {
      change("BEGIN IMMEDIATE");
      work();
      change("COMMIT");
    } catch (...) {
      // Some failures have rolled it back already, which makes this fail.
      sqlite3_exec(database_.get(), "ROLLBACK", nullptr, nullptr, nullptr);
      throw;
    }
  }

 private:
  sqlite3_stmt* prepared(const char* sql);

  std::unique_ptr<sqlite3, int (*)(sqlite3*)> database_;
  std::map<const char*, std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)>> statements_;
};

}  // namespace busway::sqlite
