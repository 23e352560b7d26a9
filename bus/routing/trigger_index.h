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

struct Route {
  explicit Route(Trigger own) : trigger(std::move(own)) {}

  const Trigger trigger;
  /// Calls of its sink that have outlasted their time.
  std::atomic<int> overdue = 0;
};
using Routes = std::vector<std::shared_ptr<Route>>;

/// Finds the triggers for an event without looking at those of other types and subjects.
/// Not thread-safe.
class TriggerIndex {
 public:
  /// False when the name is taken.
  bool add(Trigger trigger);
  bool remove(std::string_view name);

  [[nodiscard]] Routes match(const Event& event) const;

 private:
  /// A tree of tokens. A trigger's path is its type, then its pattern.
  struct Node {
    std::unordered_map<std::string, std::unique_ptr<Node>, TextHash, std::equal_to<>> children;
    Routes routes;

    [[nodiscard]] const Node* child(std::string_view token) const;
  };

  static std::vector<std::string_view> path_of(const Filter& filter);
  static void collect(const Node& node, std::string_view rest, Routes& found);

  Node root_;
  std::map<std::string, std::shared_ptr<Route>, std::less<>> by_name_;
};

}  // namespace busway
