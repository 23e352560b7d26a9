#include "bus/routing/trigger_index.h"

#include <algorithm>

#include "base/pattern.h"

namespace busway {

const TriggerIndex::Node* TriggerIndex::Node::child(std::string_view token) const {
  const auto found = children.find(token);
  return found == children.end() ? nullptr : found->second.get();
}

std::vector<std::string_view> TriggerIndex::path_of(const Filter& filter) {
  std::vector<std::string_view> path;
  if (!filter.pattern.empty()) path = split(filter.pattern, '.');
  path.insert(path.begin(), filter.type);
  return path;
}

bool TriggerIndex::add(Trigger trigger) {
  const auto route = std::make_shared<Route>(std::move(trigger));
  if (!by_name_.emplace(route->trigger.name, route).second) return false;
  Node* node = &root_;
  for (const std::string_view token : path_of(route->trigger.filter)) {
    std::unique_ptr<Node>& child = node->children[std::string(token)];
    if (!child) child = std::make_unique<Node>();
    node = child.get();
  }
  node->routes.push_back(route);
  return true;
}

bool TriggerIndex::remove(std::string_view name) {
  const auto entry = by_name_.find(name);
  if (entry == by_name_.end()) return false;
  const std::vector<std::string_view> path = path_of(entry->second->trigger.filter);
  std::vector<Node*> nodes{&root_};
  for (const std::string_view token : path)
    nodes.push_back(nodes.back()->children.find(token)->second.get());
  std::erase(nodes.back()->routes, entry->second);
  for (std::size_t i = path.size(); i > 0 && nodes[i]->routes.empty() && nodes[i]->children.empty();
       --i) {
    nodes[i - 1]->children.erase(std::string(path[i - 1]));
  }
  by_name_.erase(entry);
  return true;
}

// NOLINTNEXTLINE(misc-no-recursion): a pattern's size bounds it
void TriggerIndex::collect(const Node& node, std::string_view rest, Routes& found) {
  const std::string_view token = take_until(rest, '.');
  if (const Node* tail = node.child(">"))
    found.insert(found.end(), tail->routes.begin(), tail->routes.end());
  for (const Node* next :
       {token == "*" || token == ">" ? nullptr : node.child(token), node.child("*")}) {
    if (next == nullptr) continue;
    if (rest.empty()) {
      found.insert(found.end(), next->routes.begin(), next->routes.end());
    } else {
      collect(*next, rest, found);
    }
  }
}

Routes TriggerIndex::match(const Event& event) const {
  const std::string_view subject = event.subject().empty() ? event.type() : event.subject();
  Routes found;
  for (const Node* node : {root_.child(event.type()), root_.child("")}) {
    if (node == nullptr) continue;
    found.insert(found.end(), node->routes.begin(), node->routes.end());
    if (!node->children.empty() && matches(">", subject)) collect(*node, subject, found);
  }
  std::optional<TextMap> metadata;
  std::erase_if(found, [&](const std::shared_ptr<Route>& route) {
    const Filter& filter = route->trigger.filter;
    if (!filter.source.empty() && filter.source != event.source()) return true;
    if (filter.metadata.empty()) return false;
    if (!metadata) metadata = event.metadata();
    return !std::ranges::includes(*metadata, filter.metadata);
  });
  return found;
}

}  // namespace busway
