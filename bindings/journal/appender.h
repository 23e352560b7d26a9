#pragma once

#include <condition_variable>
#include <future>
#include <set>
#include <thread>

#include "bindings/journal/retention.h"
#include "bus/delivery/admission.h"
#include "bus/delivery/async_failures.h"
#include "bus/delivery/binding.h"

namespace busway::journal {

/// Writes published events to the journal. A commit begins as soon as the last one has ended, and
/// has all the events that came meanwhile, so batching needs no timer. A caller that waits for its
/// events makes the commit itself, and a thread does it for the others. Thread-safe.
class Appender {
 public:
  /// `on_crowded` is called after a commit when a trim is due.
  Appender(Storage& storage, BlockStore& blocks, Groups& groups, Retention& retention,
           std::function<void()> on_crowded);

  // These are as in Binding. The stop token ends only a wait for space.
  void send(std::span<const Event> events, Binding::Confirm confirm, const std::stop_token& stop);
  void send_with_callback(const Event& event, const PublishCallback& done,
                          const std::stop_token& stop);
  void flush(const std::stop_token& stop);
  bool wait_sent(const CallContext& context);

  /// Stores an event for one group alone, even if the journal is full. Throws Error.
  void send_to(const std::string& group, const Event& event);

  void admit(Admission admission);
  /// The sequence of the last event that this object has stored, or 0.
  [[nodiscard]] std::uint64_t last_appended() const { return last_appended_; }
  /// How many events have failed without anyone having been told.
  [[nodiscard]] std::uint64_t unreported_failures();

 private:
  /// Events that are written in one transaction.
  struct Commit {
    std::vector<BlockWriter> blocks;
    std::size_t events = 0;
    std::size_t bytes = 0;
    std::size_t waiting_publishers = 0;
    /// The indexes [first, last) of the events that came from `publish_async`, and their threads.
    std::vector<std::pair<std::size_t, std::size_t>> async_ranges;
    std::set<std::thread::id> async_threads;
    std::vector<PublishCallback> callbacks;

    std::optional<Error> failure;
    /// Publishers wait for this without the lock, so that many can go on at once. Unlike a wait for
    /// an atomic, it does not spin first.
    std::promise<void> finish;
    std::shared_future<void> finished = finish.get_future();
  };
  using CommitPtr = std::shared_ptr<Commit>;

  /// Throws Error if the event may not be added.
  void wait_to_add(MutexLock& lock, std::size_t bytes, const std::stop_token& stop)
      REQUIRES(mutex_);
  [[nodiscard]] bool has_space(std::size_t bytes) const;
  void wait_for_space(std::size_t bytes, const CallContext& context);
  void add(const Event& event, const std::string& recipient = {}) REQUIRES(mutex_);
  void ask_thread_to_commit() REQUIRES(mutex_);
  void mark_last_as_async() REQUIRES(mutex_);
  /// Makes sure that the commit will be written, and writes it if no other is under way.
  void start(const CommitPtr& commit) REQUIRES(mutex_);
  void let_publishers_return() REQUIRES(mutex_);
  void commit_open() REQUIRES(mutex_);
  void write(Commit& commit);
  void keep_async_failures(const Commit& commit, const Error& failure) REQUIRES(mutex_);
  void run(const std::stop_token& stop);

  Storage& storage_;
  const BusOptions& options_;
  BlockStore& blocks_;
  Groups& groups_;
  Retention& retention_;
  const std::function<void()> on_crowded_;
  /// Of the events that are accepted and not yet stored.
  std::atomic<std::size_t> pending_bytes_ = 0;
  std::atomic<std::uint64_t> last_appended_ = 0;
  std::atomic<Admission> admission_ = Admission::everyone;

  Mutex mutex_;
  std::condition_variable_any has_work_;
  std::condition_variable_any buffer_emptied_;
  std::condition_variable_any committed_;
  CommitPtr open_ GUARDED_BY(mutex_) = std::make_shared<Commit>();
  /// Null while no commit is under way.
  CommitPtr writing_ GUARDED_BY(mutex_);
  /// Whether the thread has been asked to commit `open_`.
  bool needs_thread_ GUARDED_BY(mutex_) = false;
  /// How many publishers the last commit woke.
  std::size_t woken_ GUARDED_BY(mutex_) = 0;
  AsyncFailures failures_ GUARDED_BY(mutex_);
  std::jthread thread_;
};

}  // namespace busway::journal
