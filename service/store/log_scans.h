#pragma once

#include <list>
#include <mutex>

#include "jetstream/scan.h"
#include "service/store/streams.h"

namespace busway::service {

/// A few scans of one log, each kept for the reader that will ask for what comes next. Thread-safe.
class LogScans {
 public:
  LogScans(Streams& streams, std::string stream) : streams_(streams), stream_(std::move(stream)) {}

  /// Entries in a row from `from`. Empty when a scan is not worth making, or did not give them.
  std::vector<EntryPtr> read(std::uint64_t from, PageSize size);

 private:
  struct Kept {
    /// Null while it is being used, and after it failed.
    std::unique_ptr<jetstream::Scan> scan;
    Clock::time_point used_at;
  };

  /// Needs mutex_.
  bool make_room(Clock::time_point now);

  Streams& streams_;
  const std::string stream_;
  std::mutex mutex_;
  std::list<std::shared_ptr<Kept>> kept_;
};

}  // namespace busway::service
