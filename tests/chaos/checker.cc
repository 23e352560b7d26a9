#include "tests/chaos/checker.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <fstream>
#include <limits>
#include <map>

namespace busway::chaos {
namespace {

using Fields = std::array<std::uint64_t, 4>;

constexpr std::uint64_t examples_of_each_kind = 5;

struct Published {
  /// The number of the first event of its batch.
  std::uint64_t batch = 0;
  /// 0 unless it was scheduled.
  std::int64_t due_ms = 0;
  bool confirmed = false;
};
/// By publisher, and then by number.
using PublishedEvents = std::vector<std::vector<Published>>;

struct Call {
  std::size_t file = 0;
  /// 0 when the journal does not say.
  std::int64_t at_ns = 0;
  /// When the same thread's last call began.
  std::int64_t previous_ns = 0;
  std::uint64_t token = 0;
};

struct Attempt {
  std::size_t call;
  EventId event;
  bool succeeded;
};

struct Progress {
  std::int64_t at_ms;
  std::int64_t sent_ms;
};

// A line that a kill cut short is skipped.
template <class Function>
void for_each_line(const std::string& path, Function visit) {
  std::ifstream file(path);
  for (std::string line; std::getline(file, line) && !file.eof();) {
    Fields fields{};
    const char* end = line.data() + line.size();
    const char* next = line.data() + 1;
    for (std::uint64_t& field : fields) {
      if (next < end) next = std::from_chars(next + 1, end, field).ptr;
    }
    visit(line.at(0), fields);
  }
}

PublishedEvents read_published(const History& history) {
  PublishedEvents published;
  for (const std::string& path : history.publisher_files) {
    std::vector<Published>& events = published.emplace_back();
    for_each_line(path, [&](char kind, const Fields& fields) {
      const std::uint64_t first = fields[0];
      const std::uint64_t end = first + fields[1];
      if (end > events.size()) events.resize(end, {first, std::int64_t(fields[2])});
      for (std::uint64_t i = first; i < end; ++i) events[i].confirmed = kind == 'C';
    });
  }
  return published;
}

/// Replays one group's handler calls in the order in which they began.
class GroupChecker {
 public:
  GroupChecker(const GroupJournals& group, const History& history, const PublishedEvents& published,
               Verdict& verdict)
      : group_(group), history_(history), published_(published), verdict_(verdict) {
    for (const auto& events : published) states_.emplace_back(events.size());
  }

  void run() {
    for (std::size_t file = 0; file < group_.files.size(); ++file) read_journal(file);
    std::ranges::stable_sort(attempts_, {},
                             [&](const Attempt& attempt) { return calls_[attempt.call].at_ns; });
    for (const Attempt& attempt : attempts_) replay(attempt);
    check_losses();
    check_stalls();
  }

 private:
  enum class State : std::uint8_t { untouched, failed, handled };

  struct Key {
    /// Every event of the key that is owed before this number has been handled.
    std::uint64_t oldest_owed;
    /// When the first call with each token began.
    std::map<std::uint64_t, std::int64_t> tokens{};
  };

  [[nodiscard]] bool takes(std::uint64_t number) const {
    return !group_.only_channel_0 || channel_of(number) == 0;
  }

  [[nodiscard]] bool is_owed(const EventId& event) const {
    return published_[event.first][event.second].confirmed && takes(event.second) &&
           states_[event.first][event.second] != State::handled;
  }

  void report(std::uint64_t& counter, const EventId& event, const std::string& what) {
    if (++counter > examples_of_each_kind) return;
    verdict_.examples.push_back(
        fmt::format("{}: event {}-{} {}", group_.name, event.first, event.second, what));
  }

  static std::string describe(const Call& call) {
    return fmt::format("at {} ms by member {} with token {}", to_ms(call.at_ns), call.file,
                       call.token);
  }

  void read_journal(std::size_t file) {
    std::map<std::uint64_t, std::int64_t> last_call_of_thread;
    calls_.push_back({file});
    for_each_line(group_.files[file], [&](char kind, const Fields& fields) {
      const auto [publisher, number, channel, checksum] = fields;
      if (kind == 'B') {
        const auto at_ns = std::int64_t(fields[0]);
        calls_.push_back(
            {file, at_ns, std::exchange(last_call_of_thread[fields[2]], at_ns), fields[1]});
      } else if (kind == 'T') {
        progress_.push_back({std::int64_t(fields[0]), std::int64_t(fields[1])});
      } else if (publisher >= published_.size() || number >= published_[publisher].size() ||
                 !takes(number) || channel != channel_of(number) ||
                 checksum != checksum_of(publisher, number)) {
        report(verdict_.invented, {publisher, number}, "was never published for this group");
      } else {
        attempts_.push_back({calls_.size() - 1, {publisher, number}, kind == 'R'});
      }
    });
  }

  void replay(const Attempt& attempt) {
    const auto [publisher, number] = attempt.event;
    const Call& call = calls_[attempt.call];
    const std::int64_t due_ms = published_[publisher][number].due_ms;
    if (call.at_ns != 0 && to_ms(call.at_ns) < due_ms) {
      report(verdict_.early, attempt.event,
             fmt::format("was due at {} ms, and was tried {}", due_ms, describe(call)));
    }
    State& state = states_[publisher][number];
    if (group_.ordered) {
      Key& key = keys_.try_emplace(key_of(publisher, number), Key{number % keys_per_publisher})
                     .first->second;
      check_fencing(attempt, key);
      if (state == State::untouched && due_ms == 0) check_order(attempt, key);
    }
    verdict_.failed_attempts += attempt.succeeded ? 0 : 1;
    verdict_.duplicated += attempt.succeeded && state == State::handled ? 1 : 0;
    if (state != State::handled) state = attempt.succeeded ? State::handled : State::failed;
  }

  // An event is earlier if it was confirmed before this one was sent, or travels in the same frame.
  // A batch has a frame for each channel, and one that is sent again can be stored after the
  // others.
  void check_order(const Attempt& attempt, Key& key) {
    const auto [publisher, number] = attempt.event;
    const std::vector<Published>& events = published_[publisher];
    for (std::uint64_t other = key.oldest_owed; other < number; other += keys_per_publisher) {
      if (!is_owed({publisher, other}) || group_.dead_letters.contains({publisher, other})) {
        if (other == key.oldest_owed) key.oldest_owed += keys_per_publisher;
      } else if (events[other].batch < events[number].batch ||
                 channel_of(other) == channel_of(number)) {
        report(verdict_.misordered, attempt.event,
               fmt::format("was tried {}, before {}-{} was handled", describe(calls_[attempt.call]),
                           publisher, other));
        return;
      }
    }
  }

  void check_fencing(const Attempt& attempt, Key& key) {
    const Call& call = calls_[attempt.call];
    key.tokens.try_emplace(call.token, call.at_ns);
    const auto higher = key.tokens.upper_bound(call.token);
    if (higher == key.tokens.end() || std::exchange(last_stale_call_, attempt.call) == attempt.call)
      return;
    // A process can be stopped after it has decided to call the handler, and before the handler
    // reads the clock. That excuses one call of each thread.
    const auto interrupted = [&](const Freeze& freeze) {
      return freeze.file == group_.files[call.file] && call.previous_ns < freeze.from_ns &&
             freeze.from_ns < higher->second && freeze.until_ns <= call.at_ns;
    };
    if (std::ranges::any_of(history_.freezes, interrupted)) {
      ++verdict_.overlapping;
      return;
    }
    report(verdict_.unfenced, attempt.event,
           fmt::format("was tried {}, though its key had token {} since {} ms", describe(call),
                       higher->first, to_ms(higher->second)));
  }

  void check_losses() {
    for (std::uint64_t publisher = 0; publisher < published_.size(); ++publisher) {
      for (std::uint64_t number = 0; number < published_[publisher].size(); ++number) {
        if (is_owed({publisher, number})) report(verdict_.lost, {publisher, number}, "was lost");
      }
    }
  }

  void check_stalls() {
    std::ranges::sort(progress_, {}, &Progress::at_ms);
    for (std::size_t i = 1; i < progress_.size(); ++i) {
      verdict_.longest_stall_ms =
          std::max(verdict_.longest_stall_ms, progress_[i].at_ms - progress_[i - 1].at_ms);
    }
    auto next = progress_.begin();
    for (const FaultEnd& end : history_.fault_ends) {
      next = std::find_if(next, progress_.end(),
                          [&](const Progress& progress) { return progress.sent_ms >= end.at_ms; });
      const std::int64_t took =
          next == progress_.end() ? std::numeric_limits<int>::max() : next->at_ms - end.at_ms;
      if (took > verdict_.slowest_resume_ms) {
        verdict_.slowest_resume_ms = took;
        verdict_.slowest_resume_after = fmt::format("{} (group {})", end.fault, group_.name);
      }
    }
  }

  const GroupJournals& group_;
  const History& history_;
  const PublishedEvents& published_;
  Verdict& verdict_;
  std::vector<Call> calls_;
  std::vector<Attempt> attempts_;
  std::vector<Progress> progress_;
  std::vector<std::vector<State>> states_;
  std::map<std::uint64_t, Key> keys_;
  /// A call with many events counts once.
  std::size_t last_stale_call_ = std::numeric_limits<std::size_t>::max();
};

}  // namespace

Verdict check(const History& history) {
  Verdict verdict;
  const PublishedEvents published = read_published(history);
  for (const auto& events : published) {
    for (const Published& event : events) {
      verdict.confirmed += event.confirmed ? 1 : 0;
      verdict.scheduled += event.confirmed && event.due_ms != 0 ? 1 : 0;
    }
  }
  for (const GroupJournals& group : history.groups) {
    GroupChecker(group, history, published, verdict).run();
  }
  return verdict;
}

}  // namespace busway::chaos
