#pragma once

#include <list>

#include "base/mutex.h"
#include "jetstream/scan.h"
#include "service/store/streams.h"

namespace busway::service {

/// A small cache of scans of one log. Each is kept for the reader that will ask for the next page.
/// Thread-safe.
class LogScans {
 public:
  LogScans(Streams& streams, std::string stream) : streams_(streams), stream_(std::move(stream)) {}

  /// Returns consecutive entries, starting at `from`. Returns none if a scan is not worth creating,
  /// or if it failed.
  std::vector<EntryPtr> read(std::uint64_t from, PageSize size);

 private:
  struct CachedScan {
    /// Null while it is being used, and after it failed.
    std::unique_ptr<jetstream::Scan> scan;
    Clock::time_point used_at;
  };

  /// Returns whether another scan may be added, after evicting idle ones if necessary.
  bool evict_if_full(Clock::time_point now) REQUIRES(mutex_);

  Streams& streams_;
  const std::string stream_;
  Mutex mutex_;
  std::list<std::shared_ptr<CachedScan>> cache_ GUARDED_BY(mutex_);
};

}  // namespace busway::service
