#include "bindings/journal/appender.h"

#include "base/text.h"
#include "base/thread.h"
#include "bus/delivery/wait_graph.h"

namespace busway::journal {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t full_block_bytes = std::size_t{256} * 1024;

}  // namespace

Appender::Appender(Storage& storage, BlockStore& blocks, Groups& groups, Retention& retention,
                   std::function<void()> on_crowded)
    : storage_(storage),
      options_(*storage.options),
      blocks_(blocks),
      groups_(groups),
      retention_(retention),
      on_crowded_(std::move(on_crowded)),
      thread_(start_thread("busway-commit", [this](const std::stop_token& stop) { run(stop); })) {}

// The last sixteenth is kept free. Handlers may use half of that, so that a group whose handlers
// publish can still drain its backlog.
bool Appender::has_space(std::size_t bytes) const {
  const std::uint64_t used = pending_bytes_ + blocks_.bytes();
  const std::uint64_t limit = storage_.max_bytes();
  return used + bytes <= limit - limit / 16 || used == 0 ||
         (used + bytes <= limit - limit / 32 && in_handler_of(options_));
}

void Appender::wait_for_space(std::size_t bytes, const CallContext& context) {
  while (admits_caller(admission_, options_)) {
    const bool has_pending = pending_bytes_ > 0;
    retention_.trim(bytes > storage_.max_bytes() / 4 ? 0 : storage_.max_bytes() / 2);
    if (has_space(bytes)) return;
    const GroupPtr culprit = retention_.largest_backlog();
    const std::string name = culprit ? quote(culprit->name) : "";
    const auto members =
        culprit ? culprit->cursor.members() : decltype(culprit->cursor.members())();
    std::vector<const Subscriber*> awaited(members.size());
    std::ranges::transform(members, awaited.begin(), [](const auto& any) { return any.get(); });
    const DeclaredWait wait(std::move(awaited), DeclaredWait::Kind::room);
    if (wait.deadlocks() && !has_pending) {
      fail(ErrorCode::would_deadlock,
           "the backlog of consumer group {} fills the journal, and that group is waiting for this "
           "handler",
           name);
    }
    const auto start = Clock::now();
    const bool may_go_on = context.pause(5ms);
    for (const auto& member : members) member->count_blocked(Clock::now() - start);
    if (may_go_on) continue;
    const ErrorCode code = context.stop.stop_requested() ? ErrorCode::cancelled : ErrorCode::full;
    if (!culprit) fail(code, "the journal is full");
    fail(code,
         "the journal is full of events that consumer group {} has not handled; let it catch up, "
         "skip its backlog, delete it, or resize the journal",
         name);
  }
}

void Appender::wait_to_add(MutexLock& lock, std::size_t bytes, const std::stop_token& stop) {
  // The other half of the buffer is for the commit that is under way.
  const auto has_buffer = [&]() REQUIRES(mutex_) {
    return open_->bytes <= options_.jetstream.buffer_bytes / 2;
  };
  std::optional<CallContext> context;
  while (true) {
    if (!admits_caller(admission_, options_)) fail(ErrorCode::closed, "the bus is closed");
    if (has_buffer() && has_space(bytes)) return;
    if (!context) context = {deadline_after(options_.publish_timeout), stop};
    if (open_->events > 0) ask_thread_to_commit();
    if (!buffer_emptied_.wait_until(lock, context->deadline, has_buffer))
      fail(ErrorCode::full, "the disk took no events for {} ms", options_.publish_timeout.count());
    if (has_space(bytes)) continue;
    const MutexUnlock unlock(mutex_);
    wait_for_space(bytes, *context);
  }
}

void Appender::ask_thread_to_commit() {
  if (!std::exchange(needs_thread_, true) && !writing_) has_work_.notify_one();
}

void Appender::add(const Event& event, const std::string& recipient) {
  std::vector<BlockWriter>& blocks = open_->blocks;
  const std::size_t bytes = event.protobuf().size();
  const bool is_full =
      !blocks.empty() && blocks.back().block->data.size() + bytes + 8 > full_block_bytes;
  if (blocks.empty() || is_full || blocks.back().block->header.recipient() != recipient) {
    blocks.emplace_back(is_full ? std::max(full_block_bytes, bytes + 8) : 0);
    if (!recipient.empty()) blocks.back().block->header.set_recipient(recipient);
  }
  blocks.back().add(event);
  ++open_->events;
  open_->bytes += bytes;
  pending_bytes_.store(pending_bytes_.load(std::memory_order_relaxed) + bytes,
                       std::memory_order_relaxed);
}

void Appender::mark_last_as_async() {
  auto& ranges = open_->async_ranges;
  if (ranges.empty() || ranges.back().second + 1 != open_->events)
    ranges.emplace_back(open_->events - 1, 0);
  ranges.back().second = open_->events;
  open_->async_threads.insert(std::this_thread::get_id());
  ask_thread_to_commit();
}

void Appender::send(std::span<const Event> events, Binding::Confirm confirm,
                    const std::stop_token& stop) {
  const bool is_async = confirm == Binding::Confirm::at_flush;
  // Each commit that has some of the events, and the index after the last of those.
  std::vector<std::pair<CommitPtr, std::size_t>> awaited;
  std::optional<PublishFailure> refusal;
  MutexLock lock(mutex_);
  for (std::size_t i = 0; i < events.size() && !refusal; ++i) {
    try {
      if (is_async && failures_.unreported_bytes() > options_.jetstream.buffer_bytes)
        fail(ErrorCode::full, "earlier events have failed and fill the buffer; call flush");
      wait_to_add(lock, events[i].protobuf().size(), stop);
    } catch (const Error& error) {
      refusal = {error.code(), error.what(), {events.begin() + std::ptrdiff_t(i), events.end()}};
      continue;
    }
    add(events[i]);
    if (is_async) {
      mark_last_as_async();
      continue;
    }
    if (awaited.empty() || awaited.back().first != open_) awaited.emplace_back(open_, 0);
    awaited.back().second = i + 1;
  }
  if (!awaited.empty()) start(awaited.back().first);
  lock.unlock();
  std::vector<PublishFailure> failures;
  for (auto first = events.begin(); const auto& [commit, end] : awaited) {
    commit->finished.wait();
    const auto last = events.begin() + std::ptrdiff_t(end);
    if (const auto& error = commit->failure)
      failures.push_back({error->code(), error->what(), {first, last}});
    first = last;
  }
  if (refusal) failures.push_back(*std::move(refusal));
  if (!failures.empty()) throw PublishError(std::move(failures));
}

void Appender::send_with_callback(const Event& event, const PublishCallback& done,
                                  const std::stop_token& stop) {
  MutexLock lock(mutex_);
  wait_to_add(lock, event.protobuf().size(), stop);
  add(event);
  open_->callbacks.push_back(done);
  ask_thread_to_commit();
}

void Appender::send_to(const std::string& group, const Event& event) {
  MutexLock lock(mutex_);
  add(event, group);
  const CommitPtr commit = open_;
  start(commit);
  lock.unlock();
  commit->finished.wait();
  if (const auto& error = commit->failure) throw Error(*error);
}

void Appender::start(const CommitPtr& commit) {
  if (commit != open_) return;
  ++commit->waiting_publishers;
  if (writing_) {
    ask_thread_to_commit();
  } else {
    commit_open();
  }
}

// Publishers that were just woken are often about to publish again. While they keep coming, they
// get the processor first, so that they share this commit and do not wait for the next.
void Appender::let_publishers_return() {
  constexpr std::size_t many_publishers = 8;
  if (woken_ < many_publishers) return;
  const std::size_t all = open_->waiting_publishers + woken_ - 1;
  for (std::size_t seen = 0; seen < all && seen < open_->waiting_publishers;) {
    seen = open_->waiting_publishers;
    const MutexUnlock unlocked(mutex_);
    std::this_thread::yield();
  }
}

void Appender::commit_open() {
  const CommitPtr commit = writing_ = open_;
  let_publishers_return();
  open_ = std::make_shared<Commit>();
  needs_thread_ = false;
  buffer_emptied_.notify_all();
  {
    const MutexUnlock unlocked(mutex_);
    write(*commit);
  }
  pending_bytes_ -= commit->bytes;
  if (const auto& failure = commit->failure) keep_async_failures(*commit, *failure);
  writing_.reset();
  woken_ = commit->waiting_publishers;
  if (needs_thread_) has_work_.notify_one();
  committed_.notify_all();
  const MutexUnlock unlocked(mutex_);
  commit->finish.set_value();
}

void Appender::write(Commit& commit) {
  const std::string folder = printable(storage_.database.folder());
  std::vector<BlockPtr> blocks;
  try {
    blocks = blocks_.append(commit.blocks);
  } catch (const sqlite::DiskFull&) {
    commit.failure.emplace(ErrorCode::full, fmt::format("the disk of {} is full", folder));
  } catch (const MissingKey& error) {
    commit.failure = error;
  } catch (const std::exception& error) {
    commit.failure.emplace(
        ErrorCode::outcome_unknown,
        fmt::format("the journal in {} cannot be written: {}", folder, error.what()));
  }
  if (!blocks.empty()) {
    last_appended_ = blocks.back()->header.last();
    groups_.on_appended(blocks);
    if (retention_.is_crowded()) on_crowded_();
  }
  for (const PublishCallback& callback : commit.callbacks) callback(commit.failure);
}

void Appender::keep_async_failures(const Commit& commit, const Error& failure) {
  std::vector<Event> events;
  auto range = commit.async_ranges.begin();
  for (std::size_t index = 0; const BlockWriter& writer : commit.blocks) {
    for (BlockReader reader(*writer.block); range != commit.async_ranges.end() && reader.next();) {
      if (index >= range->first) events.push_back(reader.event());
      if (++index == range->second) ++range;
    }
  }
  failures_.add({{failure.code(), failure.what(), std::move(events)}}, commit.async_threads,
                options_.jetstream.buffer_bytes);
}

void Appender::run(const std::stop_token& stop) {
  MutexLock lock(mutex_);
  while (has_work_.wait(lock, stop, [&]() REQUIRES(mutex_) { return needs_thread_ && !writing_; }))
    commit_open();
}

bool Appender::wait_sent(const CallContext& context) {
  MutexLock lock(mutex_);
  const CommitPtr last = open_->events > 0 ? open_ : writing_;
  return !last || committed_.wait_until(
                      lock, context.stop, context.deadline,
                      [&]() REQUIRES(mutex_) { return last != open_ && last != writing_; });
}

void Appender::flush(const std::stop_token& stop) {
  if (!wait_sent({no_deadline, stop}))
    fail(ErrorCode::cancelled, "the flush was cancelled; the events are still on their way");
  const MutexLock lock(mutex_);
  std::vector<PublishFailure> failures = failures_.take();
  if (!failures.empty()) throw PublishError(std::move(failures));
}

void Appender::admit(Admission admission) {
  const MutexLock lock(mutex_);
  admission_ = admission;
}

std::uint64_t Appender::unreported_failures() {
  const MutexLock lock(mutex_);
  return failures_.unreported_events();
}

}  // namespace busway::journal
