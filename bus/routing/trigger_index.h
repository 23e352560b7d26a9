#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include <busway/broker.h>

#include "base/text.h"

namespace busway {

struct ActiveTrigger : std::enable_shared_from_this<ActiveTrigger> {
  static constexpr int slow_calls_to_queue = 3;

  explicit ActiveTrigger(Trigger own) : trigger(std::move(own)) {}

  /// Whether its next event must go through its queue, to keep its order or to spare other sinks.
  [[nodiscard]] bool needs_queue() const {
    return queued_events > 0 || timed_out_calls > 0 || slow_calls >= slow_calls_to_queue;
  }
  /// Reading the clock costs as much as a quick sink, so most of its calls are not timed.
  bool should_time_call() {
    const unsigned count = calls.load(std::memory_order_relaxed);
    calls.store(count + 1, std::memory_order_relaxed);
    return count % 16 == 0 || slow_calls > 0;
  }

  const Trigger trigger;
  /// How many calls of its sink have timed out and are still running.
  std::atomic<int> timed_out_calls = 0;
  std::atomic<std::size_t> queued_events = 0;
  /// Rises with each timed call that is slow, and falls with each that is quick.
  std::atomic<int> slow_calls = 0;
  std::atomic<unsigned> calls = 0;
};
using ActiveTriggers = std::vector<std::shared_ptr<ActiveTrigger>>;

/// Finds the triggers for an event without looking at those of other types and subjects.
/// Not thread-safe.
class TriggerIndex {
 public:
  /// Returns false if a trigger of that name exists.
  bool add(Trigger trigger);
  bool remove(std::string_view name);

  /// Valid until their triggers are removed.
  using Matches = std::vector<ActiveTrigger*>;
  /// Replaces the content of `found`.
  void match(const Event& event, Matches& found) const;
  [[nodiscard]] ActiveTriggers all() const;

 private:
  /// A node in a tree of pattern tokens. Matching spends most of its time on cache misses, so a
  /// final wildcard is stored in its parent rather than in a node of its own.
  struct Node;
  using Children = std::unordered_map<std::string, Node, TextHash, std::equal_to<>>;
  struct Node {
    /// The triggers whose pattern ends here, those with only a `*` left, and those with only a `>`
    /// left.
    Matches ending;
    Matches one_more;
    Matches any_more;
    /// By the next token. That can be `*`, if more tokens follow it.
    Children children;
  };

  /// The nodes that lead from a filter's type to the end of its pattern, and the list of triggers
  /// there.
  struct Path {
    std::vector<std::pair<Children*, Children::iterator>> steps;
    Matches* triggers = nullptr;
  };
  Path path_to(const Filter& filter);
  static void collect(const Node& node, std::string_view rest, Matches& found);

  /// The root of a tree for each type. Filters that accept any type are under the empty key.
  Children types_;
  std::map<std::string, std::shared_ptr<ActiveTrigger>, std::less<>> by_name_;
};

}  // namespace busway
