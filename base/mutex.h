#pragma once

#include <mutex>

// Clang's thread-safety analysis, which `./dev lint` runs, checks these annotations.
// https://clang.llvm.org/docs/ThreadSafetyAnalysis.html explains them.
#ifdef __clang__
#define BUSWAY_LOCK_ANNOTATION(annotation) __attribute__((annotation))
#else
#define BUSWAY_LOCK_ANNOTATION(annotation)
#endif

/// On a member: it is read and written only while the mutex is held.
#define GUARDED_BY(mutex) BUSWAY_LOCK_ANNOTATION(guarded_by(mutex))
/// On a function or a lambda: the caller holds the mutex.
#define REQUIRES(...) BUSWAY_LOCK_ANNOTATION(requires_capability(__VA_ARGS__))
#define ACQUIRES(...) BUSWAY_LOCK_ANNOTATION(acquire_capability(__VA_ARGS__))
#define RELEASES(...) BUSWAY_LOCK_ANNOTATION(release_capability(__VA_ARGS__))
/// For locking that the analysis cannot follow. Say in a comment why it is right.
#define NO_LOCK_ANALYSIS BUSWAY_LOCK_ANNOTATION(no_thread_safety_analysis)

namespace busway {

/// A std::mutex that the analysis knows.
class BUSWAY_LOCK_ANNOTATION(capability("mutex")) Mutex : public std::mutex {};

/// Holds a Mutex for a scope. It works with the standard condition variables.
class BUSWAY_LOCK_ANNOTATION(scoped_lockable) MutexLock : public std::unique_lock<std::mutex> {
 public:
  explicit MutexLock(Mutex& held) ACQUIRES(held) : unique_lock(held) {}
  MutexLock(const MutexLock&) = delete;
  MutexLock& operator=(const MutexLock&) = delete;
  ~MutexLock() RELEASES() {}  // NOLINT(modernize-use-equals-default)

  void lock() ACQUIRES() { unique_lock::lock(); }
  void unlock() RELEASES() { unique_lock::unlock(); }
};

/// Releases, for a scope, a Mutex that a caller holds.
class BUSWAY_LOCK_ANNOTATION(scoped_lockable) MutexUnlock {
 public:
  explicit MutexUnlock(Mutex& held) RELEASES(held) : mutex_(held) { mutex_.unlock(); }
  MutexUnlock(const MutexUnlock&) = delete;
  MutexUnlock& operator=(const MutexUnlock&) = delete;
  ~MutexUnlock() RELEASES() { mutex_.lock(); }

 private:
  std::mutex& mutex_;
};

}  // namespace busway
