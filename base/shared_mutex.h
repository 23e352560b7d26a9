#pragma once

#include <shared_mutex>

#include "base/mutex.h"

namespace busway {

/// A std::shared_mutex that the thread-safety analysis knows.
class BUSWAY_LOCK_ANNOTATION(capability("mutex")) SharedMutex : public std::shared_mutex {};

/// Holds a SharedMutex for a scope, alongside other readers.
class BUSWAY_LOCK_ANNOTATION(scoped_lockable) ReaderLock {
 public:
  explicit ReaderLock(SharedMutex& held) BUSWAY_LOCK_ANNOTATION(acquire_shared_capability(held))
      : lock_(held) {}
  ReaderLock(const ReaderLock&) = delete;
  ReaderLock& operator=(const ReaderLock&) = delete;
  ~ReaderLock() RELEASES() {}  // NOLINT(modernize-use-equals-default)

 private:
  std::shared_lock<std::shared_mutex> lock_;
};

/// Holds a SharedMutex exclusively for a scope.
class BUSWAY_LOCK_ANNOTATION(scoped_lockable) WriterLock {
 public:
  explicit WriterLock(SharedMutex& held) ACQUIRES(held) : lock_(held) {}
  WriterLock(const WriterLock&) = delete;
  WriterLock& operator=(const WriterLock&) = delete;
  ~WriterLock() RELEASES() {}  // NOLINT(modernize-use-equals-default)

 private:
  std::scoped_lock<std::shared_mutex> lock_;
};

}  // namespace busway
