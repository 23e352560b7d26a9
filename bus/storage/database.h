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
#include "bus/storage/sqlite.h"

namespace busway::sqlite {

/// Describes one kind of database.
struct Schema {
  /// These are names within the database's folder.
  const char* file;
  const char* lock_file;
  /// Ends the message "the folder is in use by ...".
  const char* when_in_use;
  const char* pragmas;
  /// These add a row that has as many bytes as the parameter says, and delete it again.
  const char* trial_insert;
  const char* trial_delete;
  /// The first script creates the tables of format 1, and each later one upgrades them by a format.
  std::vector<const char*> migrations;
};

enum class Access : std::uint8_t { read_write, read_only };

/// A SQLite file that only this process writes. Thread-safe. Every call throws Error.
class Database {
 public:
  /// Creates the tables of a new file, upgrades an older format, and refuses a newer one. With
  /// `read_only`, the file must exist, and another process may be writing it.
  Database(const std::string& folder, const Schema& schema, Logger logger,
           Access access = Access::read_write);

  /// Returns once the work is on disk. Concurrent writers share one transaction, so they succeed or
  /// fail together.
  void write(const std::function<void(Connection&)>& work);

  /// Sees only what is committed, and waits for no writer.
  template <class Function>
  auto read(Function work) {
    const MutexLock lock(reader_mutex_);
    return work(reader_);
  }

  /// False after a commit has failed, until a trial write succeeds. A trial is made every second.
  [[nodiscard]] bool is_writable() const { return is_writable_; }

  [[nodiscard]] const std::string& folder() const { return folder_; }
  [[nodiscard]] std::uint64_t free_disk_bytes() const {
    std::error_code ignored;
    return std::filesystem::space(folder_, ignored).available;
  }

  /// Empties the write-ahead log, so that it has no copy of deleted rows. While a backup is being
  /// made, that is put off until the backup ends.
  void truncate_wal();

 private:
  struct Write {
    const std::function<void(Connection&)>& work;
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
  const Schema schema_;
  const Logger logger_;
  /// Null with Access::read_only.
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> lock_file_;
  /// When both are held, this is taken before reader_mutex_.
  Mutex writer_mutex_;
  Connection writer_ GUARDED_BY(writer_mutex_);
  int wal_pages_ GUARDED_BY(writer_mutex_) = 0;
  int commits_since_checkpoint_ GUARDED_BY(writer_mutex_) = 0;
  Mutex reader_mutex_;
  Connection reader_ GUARDED_BY(reader_mutex_);

  Mutex queue_mutex_;
  std::condition_variable committed_;
  std::vector<Write*> waiting_ GUARDED_BY(queue_mutex_);
  bool committing_ GUARDED_BY(queue_mutex_) = false;

  std::atomic<bool> is_writable_ = true;
  std::atomic<bool> must_truncate_wal_ = false;
  bool has_reported_failure_ = false;
  std::jthread maintenance_;
};

}  // namespace busway::sqlite
