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

struct ActiveTrigger {
  explicit ActiveTrigger(Trigger own) : trigger(std::move(own)) {}

  const Trigger trigger;
  /// How many calls of its sink have timed out and are still running.
  std::atomic<int> timed_out_calls = 0;
};
using ActiveTriggers = std::vector<std::shared_ptr<ActiveTrigger>>;

/// Finds the triggers for an event without looking at those of other types and subjects.
/// Not thread-safe.
class TriggerIndex {
 public:
  /// Returns false if a trigger of that name exists.
  bool add(Trigger trigger);
  bool remove(std::string_view name);

  [[nodiscard]] ActiveTriggers match(const Event& event) const;

 private:
  /// A node in a tree of pattern tokens. Matching spends most of its time on cache misses, so a
  /// final wildcard is stored in its parent rather than in a node of its own.
  struct Node;
  using Children = std::unordered_map<std::string, Node, TextHash, std::equal_to<>>;
  struct Node {
    /// The triggers whose pattern ends here, those with only a `*` left, and those with only a `>`
    /// left.
    ActiveTriggers ending;
    ActiveTriggers one_more;
    ActiveTriggers any_more;
    /// By the next token. That can be `*`, if more tokens follow it.
    Children children;
  };

  /// The nodes that lead from a filter's type to the end of its pattern, and the list of triggers
  /// there.
  struct Path {
    std::vector<std::pair<Children*, Children::iterator>> steps;
    ActiveTriggers* triggers = nullptr;
  };
  Path path_to(const Filter& filter);
  static void collect(const Node& node, std::string_view rest, ActiveTriggers& found);

  /// The root of a tree for each type. Filters that accept any type are under the empty key.
  Children types_;
  std::map<std::string, std::shared_ptr<ActiveTrigger>, std::less<>> by_name_;
};

}  // namespace busway
