#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <utility>

#include "base/thread_pool.h"
#include "bus/routing/spin_wait.h"

namespace busway {

/// A thread pool in which one thread spins for a moment after its job, so that the next job of a
/// steady flow can start without a system call. Thread-safe.
class SpinningPool {
 public:
  using Job = std::function<void()>;

  explicit SpinningPool(std::size_t max_threads) : pool_(max_threads, "busway-sink") {}

  /// Whether `add` could hand a job to a spinning thread right now.
  [[nodiscard]] bool has_spinning_thread() const { return state_ == State::spinning; }

  void add(Job job) {
    if (change(State::spinning, State::handing_over)) {
      handed_over_ = std::move(job);
      state_ = State::handed_over;
      return;
    }
    pool_.add([this, own = std::move(job)]() mutable {
      for (; own; own = spin_for_next_job()) std::exchange(own, nullptr)();
    });
  }

 private:
  enum class State : std::uint8_t { no_spinner, spinning, handing_over, handed_over };

  bool change(State from, State to) { return state_.compare_exchange_strong(from, to); }

  Job spin_for_next_job() {
    if (!change(State::no_spinner, State::spinning)) return nullptr;
    wait_.until([&] { return state_ == State::handed_over; });
    if (change(State::spinning, State::no_spinner)) return nullptr;
    while (state_ != State::handed_over) std::this_thread::yield();
    Job job = std::exchange(handed_over_, nullptr);
    state_ = State::no_spinner;
    return job;
  }

  alignas(64) std::atomic<State> state_ = State::no_spinner;
  Job handed_over_;
  SpinWait wait_;
  ThreadPool pool_;
};

}  // namespace busway
