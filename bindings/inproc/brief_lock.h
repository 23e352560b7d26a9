#pragma once

#include <atomic>
#include <chrono>
#include <thread>

namespace busway::inproc {

/// A lock for sections of nanoseconds. Unlike std::mutex, releasing it is a plain store and never
/// a system call, and a waiter stays away long enough for the holder to keep its cache lines.
class BriefLock {
 public:
  void lock() {
    if (held_.exchange(true, std::memory_order_acquire)) lock_contended();
  }

  void unlock() { held_.store(false, std::memory_order_release); }

 private:
  [[gnu::noinline]] void lock_contended() {
    for (int round = 0;; ++round) {
      if (round < 6) {
        for (int i = 0; i < 4 << round; ++i) relax();
      } else if (round < 32) {
        std::this_thread::yield();
      } else {
        // Yielding never reaches a holder of lower priority.
        std::this_thread::sleep_for(std::chrono::microseconds(50));
      }
      if (!held_.load(std::memory_order_relaxed) &&
          !held_.exchange(true, std::memory_order_acquire)) {
        return;
      }
    }
  }

  static void relax() {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    asm volatile("isb");
#endif
  }

  std::atomic<bool> held_ = false;
};

}  // namespace busway::inproc
