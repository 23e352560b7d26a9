#include "eventing/store/database.h"

#include <sys/file.h>

#include <filesystem>
#include <system_error>

#include "eventing/common.h"

namespace busway::eventing {
namespace {

constexpr std::uint64_t database_format = 1;

constexpr const char* pragmas = R"(
  PRAGMA journal_mode = WAL;
  PRAGMA synchronous = FULL;
  PRAGMA secure_delete = ON;
  PRAGMA cache_size = -32768;
  PRAGMA wal_autocheckpoint = 8000;
  PRAGMA journal_size_limit = 67108864;
)";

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
  PRAGMA user_version = 1;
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

std::uint64_t format_of(sqlite::Connection& connection) {
  sqlite::Rows rows = connection.query("PRAGMA user_version");
  return rows.next() ? rows.number(0) : 0;
}

sqlite::Connection open_for_writing(const std::string& file) {
  sqlite::Connection connection(file, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE);
  const std::uint64_t format = format_of(connection);
  if (format != 0 && format != database_format) {
    fail(ErrorCode::conflict, "{} has format {}, and this version reads only {}", printable(file),
         format, database_format);
  }
  // The write-ahead log takes this mode from it.
  std::error_code not_ours;
  std::filesystem::permissions(
      file, std::filesystem::perms::owner_read | std::filesystem::perms::owner_write, not_ours);
  connection.run_script(pragmas);
  if (format == 0) connection.transaction([&] { connection.run_script(tables); });
  return connection;
}

}  // namespace

Database::Database(const std::string& folder)
    : lock_file_(lock_folder(folder)),
      writer_(open_for_writing(folder + "/busway.db")),
      reader_(folder + "/busway.db", SQLITE_OPEN_READONLY) {}

void Database::write(const std::function<void(sqlite::Connection&)>& work) {
  Write own{work};
  std::unique_lock lock(queue_mutex_);
  waiting_.push_back(&own);
  committed_.wait(lock, [&] { return own.done || !committing_; });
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
  const std::scoped_lock lock(writer_mutex_);
  try {
    writer_.transaction([&] {
      for (const Write* write : writes) write->work(writer_);
    });
  } catch (...) {
    for (Write* write : writes) write->failure = std::current_exception();
  }
}

void Database::scrub() {
  const std::scoped_lock lock(writer_mutex_, reader_mutex_);
  writer_.run_script("PRAGMA wal_checkpoint(TRUNCATE)");
}

}  // namespace busway::eventing
