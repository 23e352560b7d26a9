#include "bus/storage/database.h"

#include <sys/file.h>

#include <filesystem>
#include <span>
#include <system_error>

#include "base/clock.h"
#include "base/disk.h"
#include "base/text.h"
#include "base/thread.h"
#include "bus/delivery/log.h"

namespace busway::sqlite {
namespace {

using namespace std::chrono_literals;

using LockFile = std::unique_ptr<std::FILE, int (*)(std::FILE*)>;

constexpr int wal_pages_per_checkpoint = 8000;
// A sync is about twice as quick once the write-ahead log has restarted, and overwrites its file
// instead of growing it. So small commits do not wait for that many pages.
constexpr int commits_per_checkpoint = 400;
constexpr std::uint64_t free_pages_kept = 1024;
/// A trial write is larger than the largest event.
constexpr std::uint64_t trial_write_bytes = 2 * mebibyte;

constexpr const char* common_pragmas = R"(
  PRAGMA journal_mode = WAL;
  PRAGMA synchronous = FULL;
  PRAGMA journal_size_limit = 37748736;
)";

LockFile lock_folder(const std::string& folder, const Schema& schema) {
  std::error_code error;
  try {
    create_private_folder(folder);
  } catch (const std::filesystem::filesystem_error& failure) {
    error = failure.code();
  }
  LockFile file(std::fopen((folder + '/' + schema.lock_file).c_str(), "ae"), std::fclose);
  if (!file) {
    fail(ErrorCode::unavailable, "cannot write in the folder {}: {}", printable(folder),
         (error ? error : std::error_code(errno, std::generic_category())).message());
  }
  if (flock(fileno(file.get()), LOCK_EX | LOCK_NB) != 0) {
    fail(ErrorCode::conflict, "the folder {} is in use by {}", printable(folder),
         schema.when_in_use);
  }
  return file;
}

bool can_shrink(Connection& connection) { return connection.number("PRAGMA auto_vacuum") != 0; }

// A file that was created without auto_vacuum gets it only by being rewritten.
void rewrite_to_shrink(Connection& connection, const Logger& logger) {
  report(logger, LogLevel::info, "rewriting the database once, so that it can return free space");
  try {
    connection.run_script("VACUUM");
  } catch (const Error& error) {
    report(logger, LogLevel::warning,
           "the database was not rewritten, and the next start will try again: {}", error.what());
  }
}

std::size_t read_format(Connection& connection, const std::string& file, const Schema& schema) {
  const std::uint64_t format = connection.number("PRAGMA user_version");
  if (format > schema.migrations.size()) {
    fail(ErrorCode::conflict, "{} has format {}, and this version reads only up to {}",
         printable(file), format, schema.migrations.size());
  }
  return format;
}

Connection open_for_reading(const std::string& file, const Schema& schema) {
  Connection connection(file, SQLITE_OPEN_READONLY);
  read_format(connection, file, schema);
  return connection;
}

Connection open_for_writing(const std::string& file, const Schema& schema, const Logger& logger) {
  Connection connection(file, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE);
  const std::size_t format = read_format(connection, file, schema);
  // The write-ahead log inherits these permissions from the database file.
  std::error_code not_ours;
  std::filesystem::permissions(
      file, std::filesystem::perms::owner_read | std::filesystem::perms::owner_write, not_ours);
  if (!can_shrink(connection)) connection.run_script("PRAGMA auto_vacuum = INCREMENTAL");
  connection.run_script(common_pragmas);
  connection.run_script(schema.pragmas);
  if (format < schema.migrations.size()) {
    connection.transaction([&] {
      for (const char* script : std::span(schema.migrations).subspan(format))
        connection.run_script(script);
      connection.run_script(
          fmt::format("PRAGMA user_version = {}", schema.migrations.size()).c_str());
    });
  }
  if (!can_shrink(connection)) rewrite_to_shrink(connection, logger);
  return connection;
}

}  // namespace

Database::Database(const std::string& folder, const Schema& schema, Logger logger, Access access)
    : folder_(folder),
      schema_(schema),
      logger_(std::move(logger)),
      lock_file_(access == Access::read_write ? lock_folder(folder, schema)
                                              : LockFile(nullptr, std::fclose)),
      writer_(lock_file_ ? open_for_writing(folder + '/' + schema.file, schema, logger_)
                         : open_for_reading(folder + '/' + schema.file, schema)),
      reader_(folder + '/' + schema.file, SQLITE_OPEN_READONLY) {
  if (!lock_file_) return;
  writer_.count_wal_pages_in(wal_pages_);
  // A database that is opened on a full disk can be read, and must not say that it is writable.
  try_writing();
  maintenance_ =
      start_thread("busway-sqlite", [this](const std::stop_token& stop) { maintain(stop); });
}

void Database::write(const std::function<void(Connection&)>& work) {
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
  if (++commits_since_checkpoint_ >= commits_per_checkpoint ||
      wal_pages_ >= wal_pages_per_checkpoint)
    checkpoint(SQLITE_CHECKPOINT_RESTART);
}

bool Database::checkpoint(int mode) {
  commits_since_checkpoint_ = 0;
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
    write([this](Connection& sql) {
      sql.change(schema_.trial_insert, trial_write_bytes);
      sql.change(schema_.trial_delete);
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
    return read([&](Connection& sql) { return sql.number(pragma); });
  };
  const auto has_too_many = [&](std::uint64_t allowed) {
    return count("PRAGMA freelist_count") > std::max(allowed, free_pages_kept);
  };
  // A log at its limit keeps freeing and reusing up to 15% of its pages, and those may stay.
  if (!has_too_many(count("PRAGMA page_count") / 4) || !read(can_shrink)) return;
  while (has_too_many(0) && !stop.stop_requested())
    write([](Connection& sql) { sql.run_script("PRAGMA incremental_vacuum(256)"); });
  // The file gets shorter only at a checkpoint.
  truncate_wal();
}

}  // namespace busway::sqlite
