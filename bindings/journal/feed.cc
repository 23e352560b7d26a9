#include "bindings/journal/feed.h"

#include "base/pattern.h"
#include "bindings/journal/backlog.h"
#include "bus/delivery/log.h"

namespace busway::journal {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t most_events_per_batch = 1024;
constexpr Deadline at_once{};

}  // namespace

Feed::Feed(std::shared_ptr<Journal> journal, GroupPtr group, Dispatcher& dispatcher, bool may_drop)
    : journal_(std::move(journal)),
      group_(std::move(group)),
      dispatcher_(dispatcher),
      may_drop_(may_drop),
      crash_watch_(journal_->groups, *group_) {}

Deadline Feed::step(Subscriber& leader, const Dispatcher::Demand& demand) {
  try {
    const Deadline next = try_step(leader, demand);
    last_failure_.clear();
    return next;
  } catch (const Error& error) {
    const std::string message = fmt::format("cannot read the journal: {}", error.what());
    leader.workers().runner().set_last_error(message);
    if (std::exchange(last_failure_, message) != message)
      log(*journal_->storage.options, LogLevel::error, "subscriber {} {}", quote(group_->name),
          message);
    return deadline_after(500ms);
  }
}

Deadline Feed::start(const Dispatcher::Demand& demand) {
  if (demand.open > 0) return deadline_after(5ms);
  group_->attach(dispatcher_,
                 {.unclaimed_timeout = journal_->storage.options->jetstream.unclaimed_timeout,
                  .store = &group_->parking,
                  .epoch = cursor().snapshot().epoch()},
                 crash_watch_.follows_crash());
  has_started_ = true;
  return at_once;
}

Deadline Feed::try_step(Subscriber& leader, const Dispatcher::Demand& demand) {
  if (!has_started_) return start(demand);
  release_settled();
  const SubscribeOptions& options = leader.config().options;
  const bool is_crowded =
      demand.open > options.queue_events / 2 || dispatched_bytes_ > options.queue_bytes / 2;
  if (is_crowded_.exchange(is_crowded) != is_crowded) return at_once;

  const bool is_full =
      demand.open >= options.queue_events || dispatched_bytes_ >= options.queue_bytes;
  const bool drops = may_drop_ && options.when_full == WhenFull::drop && !leader.halted();
  if (held_ == nullptr) {
    const std::size_t allowed = crash_watch_.allowance(leader, dispatcher_, demand.open);
    if (allowed == 0) return deadline_after(1ms);
    std::size_t wanted = is_full ? 0 : demand.events;
    if (drops) wanted = is_full ? most_events_per_batch : options.queue_events - demand.open;
    if (wanted == 0) return no_deadline;
    held_ = cursor().take(std::min({wanted, allowed, most_events_per_batch}));
    if (held_ == nullptr) return crash_watch_.next_look();
    if (drops && is_full) {
      leader.workers().runner().count_dropped(held_->sequences.size());
      cursor().release(*std::exchange(held_, nullptr));
      return at_once;
    }
  }
  if (!dispatch(leader, *held_)) return deadline_after(5ms);
  dispatched_bytes_ += held_->bytes;
  dispatched_.push_back(std::exchange(held_, nullptr));
  return at_once;
}

void Feed::release_settled() {
  std::erase_if(dispatched_, [&](const OpenBatch* open) {
    if (open->batch.in_use()) return false;
    dispatched_bytes_ -= open->bytes;
    cursor().release(*open);
    return true;
  });
}

bool Feed::dispatch(Subscriber& leader, OpenBatch& open) {
  HandlerRunner& runner = leader.workers().runner();
  if (open.damaged) {
    return runner.dead_letter({.unreadable = open.damaged->data, .reason = open.damaged->damage});
  }
  if (open.sequences.empty()) return true;
  switch (crash_watch_.before(open)) {
    case CrashWatch::Verdict::wait: return false;
    case CrashWatch::Verdict::dead_letter:
      return runner.dead_letter({.event = open.batch.events.front(),
                                 .reason = std::string(poison_reason),
                                 .attempts = CrashWatch::most_strikes});
    case CrashWatch::Verdict::dispatch: break;
  }
  const auto leader_lists = [&](const std::string& pattern) {
    return std::ranges::any_of(leader.config().channels,
                               [&](const std::string& own) { return covers(own, pattern); });
  };
  dispatcher_.add(open.batch, 0, open.sequences.size(),
                  std::ranges::all_of(*open.channels, leader_lists));
  return true;
}

std::list<OpenBatch> Feed::finish() {
  release_settled();
  group_->detach();
  const auto attempt = [&](auto store) {
    try {
      store();
    } catch (const Error& error) {
      log(*journal_->storage.options, LogLevel::warning,
          "consumer group {} may get some events again, because its progress was not stored: {}",
          quote(group_->name), error.what());
    }
  };
  attempt([&] { dispatcher_.flush_parking(); });
  std::list<OpenBatch> unsettled = cursor().release_all();
  attempt([&] { journal_->groups.leave(*group_); });
  return unsettled;
}

std::optional<std::uint64_t> Feed::sequence_to_await(Deadline deadline, bool with_earlier_runs) {
  if (!journal_->appender.wait_sent({deadline})) return {};
  return with_earlier_runs ? journal_->blocks.last() : journal_->appender.last_appended();
}

bool Feed::has_settled(std::uint64_t sequence) const {
  return has_started_ && cursor().first_unsettled() > sequence;
}

std::uint64_t Feed::unfinished() const {
  const records::Group record = cursor().snapshot_of_taken_channels();
  try {
    if (journal_->appender.last_appended() > 0)
      return measure_backlog(journal_->blocks, record).events;
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the count below needs no disk
  }
  return record.unfinished_size();
}

void Feed::report(SubscriberStats& stats, std::size_t most_blocks) const {
  if (!group_->is_stored) stats.gaps = cursor().gaps();
  const Backlog backlog = measure_backlog(journal_->blocks, cursor().snapshot(), most_blocks);
  stats.backlog += backlog.events;
  if (backlog.events > 0)
    stats.oldest_age =
        std::max(stats.oldest_age, Time::now().to_chrono() - backlog.oldest.to_chrono());
}

}  // namespace busway::journal
