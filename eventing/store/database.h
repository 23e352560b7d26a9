#pragma once

#include <condition_variable>
#include <cstdio>
#include <exception>
#include <functional>
#include <mutex>
#include <string>
#include <vector>

#include "eventing/store/sqlite.h"

namespace busway::eventing {

/// The single node's SQLite file, for this process alone. Thread-safe. Every call throws Error.
class Database {
 public:
  /// Creates the tables of a new file, and refuses a format that this version does not know.
  explicit Database(const std::string& folder);

  /// Returns once the work is on disk. Writers that wait together share one commit, and its fate.
  void write(const std::function<void(sqlite::Connection&)>& work);

  /// Sees only what is committed, and waits for no writer.
  template <class Function>
  auto read(Function work) {
    const std::scoped_lock lock(reader_mutex_);
    return work(reader_);
  }

  /// Leaves no copy of deleted rows in the write-ahead log.
  void scrub();

 private:
  struct Write {
    const std::function<void(sqlite::Connection&)>& work;
    bool done = false;
    std::exception_ptr failure{};
  };

  void commit(const std::vector<Write*>& writes);

  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> lock_file_;
  std::mutex writer_mutex_;
  sqlite::Connection writer_;
  std::mutex reader_mutex_;
  sqlite::Connection reader_;

  std::mutex queue_mutex_;
  std::condition_variable committed_;
  std::vector<Write*> waiting_;
  bool committing_ = false;
};

}  // namespace busway::eventing
