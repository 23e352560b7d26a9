#include "service/store/sqlite_history.h"

#include "service/store/sqlite_sizes.h"

namespace busway::service {
namespace {

// Deleted rows are overwritten through the write-ahead log, and other writers wait meanwhile.
constexpr std::uint64_t bytes_per_deletion = 4 * mebibyte;

std::uint64_t disk_bytes_of_block(std::uint64_t size) {
  return sqlite::row_bytes(size) + sqlite::index_bytes(0);
}

// Deletes a log's blocks, those of the oldest events first, while `is_unwanted` holds for the next
// one's bucket and the bytes that are freed so far. Returns those bytes.
std::uint64_t erase_oldest(sqlite::Connection& sql, std::uint64_t log, const auto& is_unwanted) {
  std::vector<std::uint64_t> positions;
  std::uint64_t freed = 0;
  for (sqlite::Rows rows = sql.query(
           "SELECT position, bucket, length(data) FROM history WHERE log = ? ORDER BY bucket", log);
       freed < bytes_per_deletion && rows.next() && is_unwanted(rows.number(1), freed);) {
    positions.push_back(rows.number(0));
    freed += disk_bytes_of_block(rows.number(2));
  }
  for (const std::uint64_t position : positions)
    sql.change("DELETE FROM history WHERE position = ?", position);
  sql.change("UPDATE logs SET history_bytes = history_bytes - ? WHERE log = ?", freed, log);
  return freed;
}

class SqliteHistory final : public HistoryStore {
 public:
  SqliteHistory(Database& database, std::string tenant, std::uint64_t budget)
      : database_(database), tenant_(std::move(tenant)), budget_(budget) {}

  void append(std::span<const Block> blocks) override {
    database_.write([&](sqlite::Connection& sql) {
      std::uint64_t bytes = 0;
      for (const Block& block : blocks) {
        sql.change("INSERT INTO history SELECT NULL, log, ?, ? FROM logs WHERE tenant = ?",
                   block.bucket, sqlite::Blob{block.data}, tenant_);
        bytes += disk_bytes_of_block(block.data.size());
      }
      sql.change("UPDATE logs SET history_bytes = history_bytes + ? WHERE tenant = ?", bytes,
                 tenant_);
    });
  }

  std::vector<Block> read(std::uint64_t bucket, std::uint64_t after) override {
    return database_.read([&](sqlite::Connection& sql) {
      sqlite::Rows rows = sql.query(
          "SELECT data, position FROM history WHERE log = (SELECT log FROM logs WHERE tenant = ?) "
          "AND bucket = ? AND position > ? ORDER BY position",
          tenant_, bucket, after);
      std::vector<Block> blocks;
      for (std::size_t bytes = 0; bytes < PageSize().bytes && rows.next();) {
        blocks.push_back({bucket, rows.bytes(0), rows.number(1)});
        bytes += blocks.back().data.size();
      }
      return blocks;
    });
  }

  void trim() override {
    for (std::uint64_t freed = bytes_per_deletion; freed >= bytes_per_deletion;) {
      database_.write([&](sqlite::Connection& sql) {
        const auto read = [&](const char* query) { return sql.number(query, tenant_); };
        const std::uint64_t first = read("SELECT first FROM logs WHERE tenant = ?");
        const std::uint64_t bytes = read("SELECT history_bytes FROM logs WHERE tenant = ?");
        freed = erase_oldest(sql, read("SELECT log FROM logs WHERE tenant = ?"),
                             [&](std::uint64_t bucket, std::uint64_t gone) {
                               return bucket < first / events_per_bucket ||
                                      bytes > gone + budget_ / 10 * 9;
                             });
      });
    }
  }

 private:
  Database& database_;
  const std::string tenant_;
  const std::uint64_t budget_;
};

}  // namespace

std::unique_ptr<HistoryStore> open_sqlite_history(Database& database, std::string tenant,
                                                  std::uint64_t budget) {
  return std::make_unique<SqliteHistory>(database, std::move(tenant), budget);
}

bool erase_some_history(sqlite::Connection& sql, std::uint64_t log) {
  return erase_oldest(sql, log, [](std::uint64_t, std::uint64_t) { return true; }) > 0;
}

}  // namespace busway::service
