#pragma once

#include <atomic>
#include <chrono>
#include <thread>

namespace busway::inproc {

/// A lock for sections of nanoseconds. Unlike std::mutex, releasing it is a plain store and never
/// a system call.
class SpinLock {
 public:
  void lock() {
    if (held_.exchange(true, std::memory_order_acquire)) lock_contended();
  }

  void unlock() { held_.store(false, std::memory_order_release); }

 private:
  [[gnu::noinline]] void lock_contended() {
    using namespace std::chrono_literals;
    constinit thread_local std::chrono::steady_clock::time_point first_collision;
    constinit thread_local int collisions = 0;
    if (const auto now = std::chrono::steady_clock::now(); now - first_collision > 20us) {
      first_collision = now;
      collisions = 0;
    }
    // Threads that collide all the time get more done by taking turns. A subscriber takes the lock
    // several times for each batch, and that alone must not put a publisher to sleep.
    if (++collisions > 12) std::this_thread::sleep_for(150us);
    for (int round = 0;
         held_.load(std::memory_order_relaxed) || held_.exchange(true, std::memory_order_acquire);
         ++round) {
      if (round < 256) {
        relax();
      } else if (round < 272) {
        std::this_thread::yield();
      } else {
        // Yielding never reaches a holder of lower priority.
        std::this_thread::sleep_for(50us);
      }
    }
  }

  static void relax() {
#ifdef __x86_64__
    __builtin_ia32_pause();
#elifdef __aarch64__
    asm volatile("isb");
#endif
  }

  std::atomic<bool> held_ = false;
};

}  // namespace busway::inproc
