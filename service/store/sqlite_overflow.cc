#include "service/store/sqlite_overflow.h"

namespace busway::service {
namespace {

// Deleted rows are overwritten through the write-ahead log, and other writers wait meanwhile.
constexpr std::size_t blocks_per_deletion = 16;

class SqliteOverflow final : public OverflowStore {
 public:
  SqliteOverflow(Database& database, std::string tenant)
      : database_(database), tenant_(std::move(tenant)) {}

  void create() override {}

  void put(Kind kind, std::span<const Record> records) override {
    database_.write([&](sqlite::Connection& sql) {
      for (const Record& record : records) {
        sql.change("REPLACE INTO overflow SELECT NULL, log, ?, ?, ? FROM logs WHERE tenant = ?",
                   static_cast<int>(kind), record.key, sqlite::Blob{record.value}, tenant_);
      }
    });
  }

  std::string get(Kind kind, const std::string& key) override {
    return database_.read([&](sqlite::Connection& sql) {
      sqlite::Rows rows =
          sql.query("SELECT value FROM overflow WHERE log = ? AND kind = ? AND key = ?",
                    log_number(sql), static_cast<int>(kind), key);
      return rows.next() ? rows.bytes(0) : std::string();
    });
  }

  std::vector<Record> put_since(Kind kind, std::uint64_t revision) override {
    return database_.read([&](sqlite::Connection& sql) {
      sqlite::Rows rows = sql.query(
          "SELECT key, revision, value FROM overflow INDEXED BY overflow_in_order "
          "WHERE log = ? AND kind = ? AND revision > ? ORDER BY revision LIMIT 200",
          log_number(sql), static_cast<int>(kind), revision);
      std::vector<Record> records;
      while (rows.next()) records.push_back({rows.bytes(0), rows.number(1), rows.bytes(2)});
      return records;
    });
  }

  void erase(Kind kind, std::span<const std::string> keys) override {
    while (!keys.empty()) {
      const auto some =
          kind == Kind::block ? keys.first(std::min(keys.size(), blocks_per_deletion)) : keys;
      database_.write([&](sqlite::Connection& sql) {
        const std::uint64_t log = log_number(sql);
        for (const std::string& key : some) {
          sql.change("DELETE FROM overflow WHERE log = ? AND kind = ? AND key = ?", log,
                     static_cast<int>(kind), key);
        }
      });
      keys = keys.subspan(some.size());
    }
  }

  bool has_free_space(std::uint64_t bytes) override { return database_.free_disk_bytes() >= bytes; }
  // The database returns its free pages by itself.
  void shrink() override {}

 private:
  std::uint64_t log_number(sqlite::Connection& sql) const {
    return sql.number("SELECT log FROM logs WHERE tenant = ?", tenant_);
  }

  Database& database_;
  const std::string tenant_;
};

}  // namespace

std::unique_ptr<OverflowStore> open_sqlite_overflow(Database& database, std::string tenant) {
  return std::make_unique<SqliteOverflow>(database, std::move(tenant));
}

bool erase_some_overflow(sqlite::Connection& sql, std::uint64_t log) {
  return sql.change(
             "DELETE FROM overflow WHERE revision IN "
             "(SELECT revision FROM overflow WHERE log = ? LIMIT ?)",
             log, blocks_per_deletion) > 0;
}

}  // namespace busway::service
