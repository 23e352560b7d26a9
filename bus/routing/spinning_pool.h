#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <utility>

#include "base/thread_pool.h"
#include "bus/routing/spin_wait.h"

namespace busway {

/// A thread pool in which one thread stays awake for a moment after its job, so that the next job
/// of a steady flow starts without a system call. Thread-safe.
class SpinningPool {
 public:
  using Job = std::function<void()>;

  explicit SpinningPool(std::size_t max_threads) : pool_(max_threads, "busway-sink") {}

  /// Whether `add` would find a thread awake.
  [[nodiscard]] bool is_eager() const { return state_ == State::lingering; }

  void add(Job job) {
    if (change(State::lingering, State::handing_over)) {
      handed_over_ = std::move(job);
      state_ = State::handed_over;
      return;
    }
    pool_.add([this, own = std::move(job)]() mutable {
      for (; own; own = linger()) std::exchange(own, nullptr)();
    });
  }

 private:
  enum class State : std::uint8_t { vacant, lingering, handing_over, handed_over };

  bool change(State from, State to) { return state_.compare_exchange_strong(from, to); }

  Job linger() {
    if (!change(State::vacant, State::lingering)) return nullptr;
    wait_.until([&] { return state_ == State::handed_over; });
    if (change(State::lingering, State::vacant)) return nullptr;
    while (state_ != State::handed_over) std::this_thread::yield();
    Job job = std::exchange(handed_over_, nullptr);
    state_ = State::vacant;
    return job;
  }

  alignas(64) std::atomic<State> state_ = State::vacant;
  Job handed_over_;
  SpinWait wait_;
  ThreadPool pool_;
};

}  // namespace busway
