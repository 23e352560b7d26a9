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
  /// Calls of its sink that have outlasted their time.
  std::atomic<int> overdue = 0;
};
using ActiveTriggers = std::vector<std::shared_ptr<ActiveTrigger>>;

/// Finds the triggers for an event without looking at those of other types and subjects.
/// Not thread-safe.
class TriggerIndex {
 public:
  /// False when the name is taken.
  bool add(Trigger trigger);
  bool remove(std::string_view name);

  [[nodiscard]] ActiveTriggers match(const Event& event) const;

 private:
  /// A tree of a pattern's tokens. Matching is mostly cache misses, so it is kept shallow in
  /// memory.
  struct Node;
  using Children = std::unordered_map<std::string, Node, TextHash, std::equal_to<>>;
  struct Node {
    /// Those whose pattern ends here, goes on with a last `*`, or goes on with `>`.
    ActiveTriggers ending;
    ActiveTriggers one_more;
    ActiveTriggers any_more;
    /// `*` is among them when more tokens follow it.
    Children children;
  };

  /// The nodes from the type's to the one that holds the filter's triggers, and their list there.
  struct Path {
    std::vector<std::pair<Children*, Children::iterator>> steps;
    ActiveTriggers* triggers = nullptr;
  };
  Path path_to(const Filter& filter);
  static void collect(const Node& node, std::string_view rest, ActiveTriggers& found);

  /// By type; empty for any.
  Children types_;
  std::map<std::string, std::shared_ptr<ActiveTrigger>, std::less<>> by_name_;
};

}  // namespace busway
