#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdio>
#include <exception>
#include <filesystem>
#include <functional>
#include <string>
#include <thread>
#include <vector>

#include <busway/options.h>

#include "base/mutex.h"
#include "service/store/sqlite.h"

namespace busway::service {

/// The database's name within a data folder.
inline constexpr const char* database_file = "/busway.db";

/// The single node's SQLite file, for this process alone. Thread-safe. Every call throws Error.
class Database {
 public:
  /// Creates the tables of a new file, upgrades an older format, and refuses a newer one.
  Database(const std::string& folder, Logger logger);

  /// Returns once the work is on disk. Concurrent writers share one transaction, so they succeed or
  /// fail together.
  void write(const std::function<void(sqlite::Connection&)>& work);

  /// Sees only what is committed, and waits for no writer.
  template <class Function>
  auto read(Function work) {
    const MutexLock lock(reader_mutex_);
    return work(reader_);
  }

  /// False after a commit has failed, until a trial write succeeds. A trial is made every second.
  [[nodiscard]] bool is_writable() const { return is_writable_; }

  [[nodiscard]] std::uint64_t free_disk_bytes() const {
    std::error_code ignored;
    return std::filesystem::space(folder_, ignored).available;
  }

  /// Empties the write-ahead log, so that it has no copy of deleted rows. While a backup is being
  /// made, that is put off until the backup ends.
  void truncate_wal();

 private:
  struct Write {
    const std::function<void(sqlite::Connection&)>& work;
    bool done = false;
    std::exception_ptr failure{};
  };

  void commit(const std::vector<Write*>& writes);
  /// Copies the write-ahead log into the database. Returns false if a backup or a full disk kept it
  /// from finishing.
  bool checkpoint(int mode) REQUIRES(writer_mutex_);
  void maintain(const std::stop_token& stop);
  void try_writing();
  void return_free_pages(const std::stop_token& stop);

  const std::string folder_;
  const Logger logger_;
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> lock_file_;
  /// When both are held, this is taken before reader_mutex_.
  Mutex writer_mutex_;
  sqlite::Connection writer_ GUARDED_BY(writer_mutex_);
  int wal_pages_ GUARDED_BY(writer_mutex_) = 0;
  Mutex reader_mutex_;
  sqlite::Connection reader_ GUARDED_BY(reader_mutex_);

  Mutex queue_mutex_;
  std::condition_variable committed_;
  std::vector<Write*> waiting_ GUARDED_BY(queue_mutex_);
  bool committing_ GUARDED_BY(queue_mutex_) = false;

  std::atomic<bool> is_writable_ = true;
  std::atomic<bool> must_truncate_wal_ = false;
  bool has_reported_failure_ = false;
  std::jthread maintenance_;
};

}  // namespace busway::service
