#pragma once

#include <string>

#include "base/mutex.h"
#include "service/store/store_lock.h"
#include "service/store/streams.h"

namespace busway::service {

/// A tenant's stream, whose size is raised ahead of its content. JetStream reserves a stream's
/// whole size on disk, so a stream of its final size would take space that other tenants could use.
///
/// Thread-safe. Every call throws Error.
class GrowingStream : public Stream {
 public:
  /// The stream grows no larger than `ceiling`.
  GrowingStream(Streams& streams, std::string_view kind, const std::string& tenant,
                std::uint64_t ceiling);

  /// Creates the stream unless it exists. Throws `full` if the server has no space for it.
  void create();
  /// Call this before storing messages that have so many bytes of data. Throws `full` if they do
  /// not fit, and the server has no space to enlarge the stream.
  void reserve(std::size_t messages, std::uint64_t bytes);
  /// Call this with the server's error for a message. Returns true if the message found the stream
  /// full and may be sent again, after another `reserve`. That happens when other nodes write too.
  bool was_outgrown(const jetstream::ApiError& error);

  // The server meets a lower size by discarding messages, so only a stream's sole writer may make
  // these two calls.

  /// The server does not say how much space it has left, so this reserves it and gives it back.
  bool could_grow_by(std::uint64_t bytes);
  /// Lowers a size that is far above what the stream holds.
  void shrink();

 private:
  void grow(const jetstream::StreamInfo& info, std::uint64_t bytes) REQUIRES(mutex_);
  /// Returns false if the server has no space.
  bool try_resize(std::uint64_t size, StoreLock& lock);
  void lower_size(std::uint64_t size, StoreLock& lock) REQUIRES(mutex_);

  Streams& streams_;
  const std::string kind_;
  const std::string tenant_;
  const std::uint64_t ceiling_;

  Mutex mutex_;
  /// The stream's size when it was last read.
  std::uint64_t size_ GUARDED_BY(mutex_) = 0;
  /// How much this node may store before it must read the stream's state again.
  std::uint64_t credit_ GUARDED_BY(mutex_) = 0;
  /// After the server had no space, it is not asked again before this.
  Deadline next_resize_ GUARDED_BY(mutex_);
};

}  // namespace busway::service
