#include "service/store/database.h"

#include <sys/file.h>

#include <filesystem>
#include <system_error>

#include "base/thread.h"
#include "service/common/errors.h"
#include "service/common/logging.h"
#include "service/common/unix_time.h"
#include "service/store/sqlite_sizes.h"

namespace busway::service {
namespace {

constexpr std::uint64_t database_format = 2;
constexpr int wal_pages_per_checkpoint = 8000;
constexpr std::uint64_t free_pages_kept = 4 * mebibyte / sqlite::page_bytes;
/// A trial write is larger than the largest event.
constexpr std::uint64_t trial_write_bytes = 2 * mebibyte;

constexpr const char* pragmas = R"(
  PRAGMA journal_mode = WAL;
  PRAGMA synchronous = FULL;
  PRAGMA secure_delete = ON;
  PRAGMA cache_size = -32768;
  PRAGMA journal_size_limit = 37748736;
)";

// The tables of format 1. `letters` holds the delivery records, and `shelf` is their DeliveryState.
constexpr const char* tables = R"(
  CREATE TABLE records(
    revision INTEGER PRIMARY KEY AUTOINCREMENT, space TEXT NOT NULL, key TEXT NOT NULL,
    value BLOB NOT NULL, UNIQUE(space, key));
  CREATE TABLE logs(
    log INTEGER PRIMARY KEY AUTOINCREMENT, tenant TEXT NOT NULL UNIQUE, first INTEGER DEFAULT 1,
    last INTEGER DEFAULT 0, durable INTEGER DEFAULT 0, bytes INTEGER DEFAULT 0,
    letter_bytes INTEGER DEFAULT 0);
  -- place is (log << 40) + Seq.
  CREATE TABLE entries(
    place INTEGER PRIMARY KEY, log INTEGER, id BLOB, durable INTEGER, data BLOB, UNIQUE(log, id));
  CREATE TABLE letters(
    position INTEGER PRIMARY KEY AUTOINCREMENT, log INTEGER, subscription TEXT, shelf INTEGER,
    seq INTEGER, data BLOB);
  CREATE INDEX letters_in_order ON letters(log, subscription, shelf);
  CREATE INDEX letters_by_event ON letters(log, seq);
)";

// `overhead` is the disk space beyond its data that a row counts toward its limit. Rows from format
// 1 keep 0, so the upgrade pushes no log over its limit. The table `overflow` holds the records of
// an OverflowStore.
constexpr const char* changes_of_format_2 = R"(
  ALTER TABLE entries ADD COLUMN overhead INTEGER DEFAULT 0;
  ALTER TABLE letters ADD COLUMN overhead INTEGER DEFAULT 0;
  CREATE TABLE overflow(
    revision INTEGER PRIMARY KEY AUTOINCREMENT, log INTEGER, kind INTEGER, key TEXT, value BLOB,
    UNIQUE(log, kind, key));
  CREATE INDEX overflow_in_order ON overflow(log, kind);
  PRAGMA user_version = 2;
)";

std::unique_ptr<std::FILE, int (*)(std::FILE*)> lock_folder(const std::string& folder) {
  std::error_code error;
  if (std::filesystem::create_directories(folder, error)) {
    std::filesystem::permissions(folder, std::filesystem::perms::owner_all, error);
  }
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::fopen((folder + "/lock").c_str(), "ae"),
                                                       std::fclose);
  if (!file) {
    fail(ErrorCode::unavailable, "cannot write in the folder {}: {}", printable(folder),
         (error ? error : std::error_code(errno, std::generic_category())).message());
  }
  if (flock(fileno(file.get()), LOCK_EX | LOCK_NB) != 0) {
    fail(ErrorCode::conflict, "the folder {} is in use by another node; to run several, use --nats",
         printable(folder));
  }
  return file;
}

bool can_shrink(sqlite::Connection& connection) {
  return connection.number("PRAGMA auto_vacuum") != 0;
}

// A file that was created without auto_vacuum gets it only by being rewritten.
void rewrite_to_shrink(sqlite::Connection& connection, const Logger& logger) {
  report(logger, LogLevel::info, "rewriting the database once, so that it can return free space");
  try {
    connection.run_script("VACUUM");
  } catch (const Error& error) {
    report(logger, LogLevel::warning,
           "the database was not rewritten, and the next start will try again: {}", error.what());
  }
}

sqlite::Connection open_for_writing(const std::string& file, const Logger& logger) {
  sqlite::Connection connection(file, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE);
  const std::uint64_t format = connection.number("PRAGMA user_version");
  if (format > database_format) {
    fail(ErrorCode::conflict, "{} has format {}, and this version reads only up to {}",
         printable(file), format, database_format);
  }
  // The write-ahead log inherits these permissions from the database file.
  std::error_code not_ours;
  std::filesystem::permissions(
      file, std::filesystem::perms::owner_read | std::filesystem::perms::owner_write, not_ours);
  if (!can_shrink(connection)) connection.run_script("PRAGMA auto_vacuum = INCREMENTAL");
  connection.run_script(pragmas);
  if (format < database_format) {
    connection.transaction([&] {
      if (format == 0) connection.run_script(tables);
      connection.run_script(changes_of_format_2);
    });
  }
  if (!can_shrink(connection)) rewrite_to_shrink(connection, logger);
  return connection;
}

}  // namespace

Database::Database(const std::string& folder, Logger logger)
    : folder_(folder),
      logger_(std::move(logger)),
      lock_file_(lock_folder(folder)),
      writer_(open_for_writing(folder + database_file, logger_)),
      reader_(folder + database_file, SQLITE_OPEN_READONLY) {
  writer_.count_wal_pages_in(wal_pages_);
  // A node that starts on a full disk serves reads, and must not say that it is ready.
  try_writing();
  maintenance_ =
      start_thread("busway-sqlite", [this](const std::stop_token& stop) { maintain(stop); });
}

void Database::write(const std::function<void(sqlite::Connection&)>& work) {
  Write own{work};
  MutexLock lock(queue_mutex_);
  waiting_.push_back(&own);
  committed_.wait(lock, [&]() REQUIRES(queue_mutex_) { return own.done || !committing_; });
  if (!own.done) {
    committing_ = true;
    const std::vector<Write*> writes = std::exchange(waiting_, {});
    lock.unlock();
    commit(writes);
    lock.lock();
    for (Write* write : writes) write->done = true;
    committing_ = false;
    committed_.notify_all();
  }
  if (own.failure) std::rethrow_exception(own.failure);
}

void Database::commit(const std::vector<Write*>& writes) {
  const MutexLock lock(writer_mutex_);
  try {
    // The analysis does not know that the lambda runs under this lock.
    writer_.transaction([&]() NO_LOCK_ANALYSIS {
      for (const Write* write : writes) write->work(writer_);
    });
  } catch (...) {
    is_writable_ = false;
    for (Write* write : writes) write->failure = std::current_exception();
  }
  if (wal_pages_ >= wal_pages_per_checkpoint) checkpoint(SQLITE_CHECKPOINT_RESTART);
}

bool Database::checkpoint(int mode) {
  // Reads continue while most pages are copied, and are blocked only for the rest. Otherwise a
  // steady flow of reads would keep the write-ahead log from restarting, and it would grow without
  // limit.
  if (!writer_.try_checkpoint(SQLITE_CHECKPOINT_PASSIVE)) return false;
  const MutexLock lock(reader_mutex_);
  if (!writer_.try_checkpoint(mode)) return false;
  wal_pages_ = 0;
  return true;
}

void Database::truncate_wal() {
  const MutexLock lock(writer_mutex_);
  must_truncate_wal_ = !checkpoint(SQLITE_CHECKPOINT_TRUNCATE);
}

void Database::maintain(const std::stop_token& stop) {
  while (sleep_until(deadline_after(1s), stop)) {
    if (!is_writable_) try_writing();
    try {
      if (is_writable_) return_free_pages(stop);
    } catch (const std::exception& error) {
      report(logger_, LogLevel::warning, "free space was not returned: {}", error.what());
    }
    if (must_truncate_wal_) truncate_wal();
  }
}

void Database::try_writing() {
  // On a full disk, emptying the write-ahead log may free enough space.
  truncate_wal();
  try {
    write([](sqlite::Connection& sql) {
      sql.change("INSERT INTO records(space, key, value) VALUES('trial', '', zeroblob(?))",
                 trial_write_bytes);
      sql.change("DELETE FROM records WHERE space = 'trial'");
    });
  } catch (const std::exception& error) {
    if (!std::exchange(has_reported_failure_, true))
      report(logger_, LogLevel::error, "the database cannot be written: {}", error.what());
    return;
  }
  is_writable_ = true;
  if (std::exchange(has_reported_failure_, false))
    report(logger_, LogLevel::info, "the database can be written again");
}

void Database::return_free_pages(const std::stop_token& stop) {
  const auto count = [this](const char* pragma) {
    return read([&](sqlite::Connection& sql) { return sql.number(pragma); });
  };
  const auto has_too_many = [&](std::uint64_t allowed) {
    return count("PRAGMA freelist_count") > std::max(allowed, free_pages_kept);
  };
  // A log at its limit keeps freeing and reusing up to 15% of its pages, and those may stay.
  if (!has_too_many(count("PRAGMA page_count") / 4) || !read(can_shrink)) return;
  while (has_too_many(0) && !stop.stop_requested())
    write([](sqlite::Connection& sql) { sql.run_script("PRAGMA incremental_vacuum(256)"); });
  // The file gets shorter only at a checkpoint.
  truncate_wal();
}

}  // namespace busway::service
