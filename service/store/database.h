#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdio>
#include <exception>
#include <functional>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include <busway/options.h>

#include "service/store/sqlite.h"

namespace busway::service {

/// The database's name within a data folder.
inline constexpr const char* database_file = "/busway.db";

/// The single node's SQLite file, for this process alone. Thread-safe. Every call throws Error.
class Database {
 public:
  /// Creates the tables of a new file, upgrades an older format, and refuses a newer one.
  Database(const std::string& folder, Logger logger);

  /// Returns once the work is on disk. Writers that wait together share one commit, and its fate.
  void write(const std::function<void(sqlite::Connection&)>& work);

  /// Sees only what is committed, and waits for no writer.
  template <class Function>
  auto read(Function work) {
    const std::scoped_lock lock(reader_mutex_);
    return work(reader_);
  }

  /// False from a failed commit until a trial write succeeds. One is made every second.
  [[nodiscard]] bool is_writable() const { return is_writable_; }

  /// Empties the write-ahead log, so that it has no copy of deleted rows. While a backup is being
  /// made, that is put off until the backup ends.
  void scrub();

 private:
  struct Write {
    const std::function<void(sqlite::Connection&)>& work;
    bool done = false;
    std::exception_ptr failure{};
  };

  void commit(const std::vector<Write*>& writes);
  /// Copies the write-ahead log into the database. False when a backup or a full disk kept it from
  /// finishing. Needs writer_mutex_.
  bool checkpoint(int mode);
  void maintain(const std::stop_token& stop);
  void try_writing();
  void return_free_pages(const std::stop_token& stop);

  const Logger logger_;
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> lock_file_;
  std::mutex writer_mutex_;
  sqlite::Connection writer_;
  int wal_pages_ = 0;
  std::mutex reader_mutex_;
  sqlite::Connection reader_;

  std::mutex queue_mutex_;
  std::condition_variable committed_;
  std::vector<Write*> waiting_;
  bool committing_ = false;

  std::atomic<bool> is_writable_ = true;
  std::atomic<bool> must_scrub_ = false;
  bool has_reported_failure_ = false;
  std::jthread maintenance_;
};

}  // namespace busway::service
