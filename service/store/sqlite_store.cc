#include "service/store/duplicates.h"
#include "service/store/sqlite_history.h"
#include "service/store/sqlite_overflow.h"
#include "service/store/sqlite_schema.h"
#include "service/store/sqlite_sizes.h"
#include "service/store/store.h"

namespace busway::service {
namespace {

using sqlite::Blob;
using sqlite::Rows;
using Sql = sqlite::Connection;

constexpr unsigned seq_bits = 40;

// Limits count disk space, so each row records how much space it takes beyond its data.
std::uint64_t overhead_of_entry(std::uint64_t size, std::uint64_t id_size) {
  return sqlite::row_bytes(size + id_size) + sqlite::index_bytes(id_size) - size;
}

std::uint64_t overhead_of_record(std::uint64_t size, std::uint64_t name_size) {
  return sqlite::row_bytes(size + name_size) + sqlite::index_bytes(name_size) +
         sqlite::index_bytes(0) - size;
}

std::uint64_t typical_overhead(std::uint64_t size) {
  constexpr std::uint64_t uuid_size = 36;
  return overhead_of_entry(size, uuid_size);
}

// Deleted rows are overwritten through the write-ahead log, so one commit may delete only a few
// MiB. Given rows of a key and a size, this returns the last key to delete now.
std::optional<std::uint64_t> last_key_of_deletion(Rows rows) {
  constexpr std::uint64_t most_bytes = 8 * mebibyte;
  std::optional<std::uint64_t> last;
  // Each row may also change a page of an index.
  for (std::uint64_t bytes = 0; bytes < most_bytes && rows.next();
       bytes += rows.number(1) + sqlite::page_bytes / 2) {
    last = rows.number(0);
  }
  return last;
}

// Reads rows into items until the page is full. Column 0 is the item's data.
template <class Make>
auto page_of(Rows rows, PageSize size, Make make) {
  std::vector<decltype(make(rows, std::string()))> items;
  for (std::size_t bytes = 0; items.size() < size.items && bytes < size.bytes && rows.next();) {
    std::string data = rows.bytes(0);
    bytes += data.size();
    items.push_back(make(rows, std::move(data)));
  }
  return items;
}

DeliveryRecord record_in(const Rows& rows, std::string data) {
  return {static_cast<DeliveryState>(rows.number(1)), rows.number(2), std::move(data),
          rows.number(3)};
}

class SqliteRecords final : public KeyValueStore {
 public:
  SqliteRecords(Database& database, std::string space)
      : database_(database), space_(std::move(space)) {}

  Record get(const std::string& key) override {
    return database_.read([&](Sql& sql) { return find(sql, key); });
  }

  std::vector<Record> changed_since(std::uint64_t revision, const std::string& prefix) override {
    return database_.read([&](Sql& sql) {
      // The + keeps SQLite from choosing the index of keys over the order of revisions.
      Rows rows =
          prefix.empty()
              ? sql.query(
                    "SELECT key, revision, value FROM records WHERE revision > ? AND +space = ? "
                    "ORDER BY revision",
                    revision, space_)
              : sql.query(
                    "SELECT key, revision, value FROM records WHERE +revision > ?1 AND space = ?2 "
                    "AND key > ?3 || '.' AND key < ?3 || '/' ORDER BY +revision",
                    revision, space_, prefix);
      std::vector<Record> records;
      while (rows.next()) records.push_back({rows.bytes(0), rows.number(1), rows.bytes(2)});
      return records;
    });
  }

  std::optional<std::uint64_t> compare_and_set(const Record& record) override {
    std::optional<std::uint64_t> revision;
    database_.write([&](Sql& sql) {
      if (find(sql, record.key).revision != record.revision) return;
      sql.change("REPLACE INTO records(space, key, value) VALUES(?, ?, ?)", space_, record.key,
                 Blob{record.value});
      revision = sql.last_row();
    });
    return revision;
  }

  void purge(const Record& record) override {
    database_.write(
        [&](Sql& sql) { sql.change("DELETE FROM records WHERE revision = ?", record.revision); });
  }

 private:
  Record find(Sql& sql, const std::string& key) const {
    Rows rows =
        sql.query("SELECT revision, value FROM records WHERE space = ? AND key = ?", space_, key);
    return rows.next() ? Record{key, rows.number(0), rows.bytes(1)} : Record{key};
  }

  Database& database_;
  const std::string space_;
};

class SqliteTenant final : public TenantStore {
 public:
  SqliteTenant(Database& database, std::string tenant, std::uint64_t limit)
      : database_(database), tenant_(std::move(tenant)), limit_(limit) {}

  std::vector<AppendResult> append(std::span<const NewEntry> entries) override {
    std::vector<AppendResult> results;
    results.reserve(entries.size());
    write([&](Sql& sql, Log& log) {
      for (const NewEntry& entry : entries) results.push_back(append_one(sql, log, *entry));
    });
    return results;
  }

  std::vector<EntryPtr> read(std::uint64_t from, PageSize size) override {
    std::vector<EntryPtr> entries = database_.read([&](Sql& sql) {
      const Log log = require(sql);
      return page_of(
          sql.query("SELECT data, place FROM entries WHERE place BETWEEN ? AND ? ORDER BY place",
                    log.row_id(from), log.row_id(log.last)),
          size, [&](const Rows& rows, std::string data) -> EntryPtr {
            return std::make_shared<Entry>(rows.number(1) - log.row_id(0), std::move(data));
          });
    });
    if (!entries.empty() && entries.front()->seq != from) entries.clear();
    return entries;
  }

  IdSearch find(std::string_view id, std::uint64_t from, Deadline /*deadline*/) override {
    return database_.read([&](Sql& sql) {
      const Log log = require(sql);
      const EntryPtr entry = entry_with_id(sql, log, id);
      return entry && entry->seq >= from ? IdSearch{{entry}} : IdSearch();
    });
  }

  LogStats stats() override {
    return database_.read([&](Sql& sql) -> LogStats { return require(sql); });
  }

  void trim(std::uint64_t before) override {
    for (std::optional<std::uint64_t> last = 0; last;) {
      write([&](Sql& sql, Log& log) {
        last = last_key_of_deletion(sql.query(
            "SELECT place, length(data) FROM entries WHERE place >= ? AND place < ? ORDER BY place",
            log.row_id(0), log.row_id(before)));
        if (!last) return;
        Rows gone = sql.query(
            "DELETE FROM entries WHERE place BETWEEN ? AND ? "
            "RETURNING durable, length(data) + overhead",
            log.row_id(0), *last);
        for (; gone.next(); ++log.first) {
          log.durable_events -= gone.number(0);
          log.bytes -= gone.number(1);
        }
        if (log.first >= before) last.reset();
      });
    }
  }

  void update_deliveries(const std::string& subscription, std::span<const DeliveryRecord> added,
                         std::span<const std::uint64_t> removed) override {
    write([&](Sql& sql, Log& log) {
      for (const DeliveryRecord& record : added) {
        const std::uint64_t overhead = overhead_of_record(record.data.size(), subscription.size());
        sql.change("INSERT INTO letters VALUES(NULL, ?, ?, ?, ?, ?, ?)", log.number, subscription,
                   static_cast<int>(record.state), record.seq, Blob{record.data}, overhead);
        log.delivery_bytes += record.data.size() + overhead;
      }
      for (const std::uint64_t position : removed) {
        Rows gone = sql.query(
            "DELETE FROM letters WHERE position = ? RETURNING length(data) + overhead", position);
        while (gone.next()) log.delivery_bytes -= gone.number(0);
      }
    });
  }

  std::vector<DeliveryRecord> deliveries(const DeliveryRecordQuery& query, PageSize size) override {
    return database_.read([&](Sql& sql) {
      const char* text =
          query.seq == 0
              ? "SELECT data, shelf, seq, position FROM letters INDEXED BY letters_in_order WHERE "
                "log = ? AND "
                "subscription = ? AND shelf = ? AND position > ? AND seq > ? ORDER BY position"
              : "SELECT data, shelf, seq, position FROM letters INDEXED BY letters_by_event WHERE "
                "log = ? AND "
                "subscription = ? AND shelf = ? AND position > ? AND seq = ? ORDER BY position";
      return page_of(sql.query(text, require(sql).number, query.subscription,
                               static_cast<int>(query.state), query.after, query.seq),
                     size, record_in);
    });
  }

  std::vector<DeliveryRecord> deliveries_at(std::span<const std::uint64_t> positions) override {
    return database_.read([&](Sql& sql) {
      std::vector<DeliveryRecord> found;
      for (const std::uint64_t position : positions) {
        Rows rows = sql.query("SELECT data, shelf, seq, position FROM letters WHERE position = ?",
                              position);
        if (rows.next()) found.push_back(record_in(rows, rows.bytes(0)));
      }
      return found;
    });
  }

  DeliveryRecordCounts count_deliveries() override {
    return database_.read([&](Sql& sql) {
      DeliveryRecordCounts counts;
      Rows rows =
          sql.query("SELECT subscription, shelf, count(*) FROM letters WHERE log = ? GROUP BY 1, 2",
                    require(sql).number);
      while (rows.next()) counts[rows.bytes(0)].at(rows.number(1)) = rows.number(2);
      return counts;
    });
  }

 private:
  struct Log : LogStats {
    std::uint64_t number = 0;

    [[nodiscard]] std::uint64_t row_id(std::uint64_t seq) const {
      return (number << seq_bits) + seq;
    }
  };

  std::optional<Log> find_log(Sql& sql) const {
    Rows rows = sql.query(
        "SELECT first, last, durable, bytes, letter_bytes, log FROM logs WHERE tenant = ?",
        tenant_);
    if (!rows.next()) return {};
    return Log{{rows.number(0), rows.number(1), rows.number(2), rows.number(3), rows.number(4),
                limit_, limit_ / 2, 0, typical_overhead},
               rows.number(5)};
  }

  [[noreturn]] static void fail_as_erased() {
    fail(ErrorCode::not_found, "the tenant has been deleted");
  }

  Log require(Sql& sql) const {
    const std::optional<Log> log = find_log(sql);
    if (!log) fail_as_erased();
    return *log;
  }

  // A missing tenant throws only after the commit, so that it does not fail the other writers in
  // the same transaction.
  void write(const std::function<void(Sql&, Log&)>& work) {
    std::optional<Log> log;
    database_.write([&](Sql& sql) {
      log = find_log(sql);
      if (!log) return;
      work(sql, *log);
      sql.change(
          "UPDATE logs SET first = ?, last = ?, durable = ?, bytes = ?, letter_bytes = ? WHERE log "
          "= ?",
          log->first, log->last, log->durable_events, log->bytes, log->delivery_bytes, log->number);
    });
    if (!log) fail_as_erased();
  }

  static AppendResult append_one(Sql& sql, Log& log, const Entry& entry) {
    const Blob id{entry.event().id()};
    const int durable = entry.has(Entry::durable) ? 1 : 0;
    const std::uint64_t overhead = overhead_of_entry(entry.bytes().size(), id.bytes.size());
    if (sql.change("INSERT OR IGNORE INTO entries VALUES(?, ?, ?, ?, ?, ?)",
                   log.row_id(log.last + 1), log.number, id, durable, Blob{entry.bytes()},
                   overhead) == 1) {
      log.durable_events += durable;
      log.bytes += entry.bytes().size() + overhead;
      return {++log.last};
    }
    const EntryPtr earlier = entry_with_id(sql, log, id.bytes);
    if (!earlier)
      fail(ErrorCode::unavailable, "the database is damaged: its log runs past its end");
    return compare_with_earlier(*earlier, entry);
  }

  static EntryPtr entry_with_id(Sql& sql, const Log& log, std::string_view id) {
    Rows rows =
        sql.query("SELECT place, data FROM entries WHERE log = ? AND id = ?", log.number, Blob{id});
    if (!rows.next()) return nullptr;
    return std::make_shared<Entry>(rows.number(0) - log.row_id(0), rows.bytes(1));
  }

  Database& database_;
  const std::string tenant_;
  const std::uint64_t limit_;
};

class SqliteStore final : public Store {
 public:
  explicit SqliteStore(const ServiceOptions& options)
      : database_(options.data, node_schema(), options.logger) {}

  [[nodiscard]] bool is_shared() const override { return false; }
  [[nodiscard]] bool is_writable() const override { return database_.is_writable(); }
  KeyValueStore& config() override { return config_; }
  KeyValueStore& progress() override { return progress_; }

  void create_tenant(const std::string& tenant, std::uint64_t /*limit*/) override {
    // A start on a full disk must not need a write.
    if (number_of(tenant) != 0) return;
    database_.write(
        [&](Sql& sql) { sql.change("INSERT OR IGNORE INTO logs(tenant) VALUES(?)", tenant); });
  }

  std::unique_ptr<TenantStore> open_tenant(const std::string& tenant,
                                           std::uint64_t limit) override {
    return std::make_unique<SqliteTenant>(database_, tenant, limit);
  }

  std::unique_ptr<OverflowStore> open_overflow(const std::string& tenant) override {
    return open_sqlite_overflow(database_, tenant);
  }

  std::unique_ptr<HistoryStore> open_history(const std::string& tenant,
                                             std::uint64_t budget) override {
    return open_sqlite_history(database_, tenant, budget);
  }

  void erase_tenant(const std::string& tenant) override {
    const std::uint64_t log = number_of(tenant);
    // Deleting in small transactions lets other tenants write in between.
    for (bool more = log != 0; more;) {
      database_.write([&](Sql& sql) {
        more = erase_some_entries(sql, log) || erase_some_records(sql, log) ||
               erase_some_overflow(sql, log) || erase_some_history(sql, log);
        if (!more) sql.change("DELETE FROM logs WHERE log = ?", log);
      });
    }
    database_.truncate_wal();
  }

  void on_append(std::function<void(const std::string&, std::uint64_t)> /*listener*/) override {}
  void close() override {}

 private:
  // Each of these returns false if there was nothing left to erase.
  static bool erase_some_entries(Sql& sql, std::uint64_t log) {
    const auto last = last_key_of_deletion(sql.query(
        "SELECT place, length(data) FROM entries WHERE place >= ? AND place < ? ORDER BY place",
        log << seq_bits, (log + 1) << seq_bits));
    return last && sql.change("DELETE FROM entries WHERE place BETWEEN ? AND ?", log << seq_bits,
                              *last) > 0;
  }

  static bool erase_some_records(Sql& sql, std::uint64_t log) {
    const auto last = last_key_of_deletion(
        sql.query("SELECT seq, length(data) FROM letters WHERE log = ? ORDER BY seq", log));
    return last && sql.change("DELETE FROM letters WHERE log = ? AND seq <= ?", log, *last) > 0;
  }

  std::uint64_t number_of(const std::string& tenant) {
    return database_.read(
        [&](Sql& sql) { return sql.number("SELECT log FROM logs WHERE tenant = ?", tenant); });
  }

  Database database_;
  SqliteRecords config_{database_, "config"};
  SqliteRecords progress_{database_, "progress"};
};

}  // namespace

std::unique_ptr<Store> open_sqlite_store(const ServiceOptions& options) {
  return std::make_unique<SqliteStore>(options);
}

}  // namespace busway::service
