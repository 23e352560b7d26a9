#include "bus/routing/trigger_index.h"

#include <algorithm>

#include "base/pattern.h"

namespace busway {

TriggerIndex::Path TriggerIndex::path_to(const Filter& filter) {
  Path path;
  const auto step = [&](Children& children, std::string_view token) {
    return &path.steps.emplace_back(&children, children.try_emplace(std::string(token)).first)
                .second->second;
  };
  Node* node = step(types_, filter.type);
  std::string_view rest = filter.pattern;
  while (!rest.empty() && rest != "*" && rest != ">")
    node = step(node->children, take_until(rest, '.'));
  path.triggers = &node->ending;
  if (!rest.empty()) path.triggers = rest == "*" ? &node->one_more : &node->any_more;
  return path;
}

bool TriggerIndex::add(Trigger trigger) {
  const auto active = std::make_shared<ActiveTrigger>(std::move(trigger));
  if (!by_name_.emplace(active->trigger.name, active).second) return false;
  path_to(active->trigger.filter).triggers->push_back(active.get());
  return true;
}

bool TriggerIndex::remove(std::string_view name) {
  const auto entry = by_name_.find(name);
  if (entry == by_name_.end()) return false;
  Path path = path_to(entry->second->trigger.filter);
  std::erase(*path.triggers, entry->second.get());
  for (; !path.steps.empty(); path.steps.pop_back()) {
    const auto [siblings, child] = path.steps.back();
    const Node& node = child->second;
    if (node.ending.size() + node.one_more.size() + node.any_more.size() + node.children.size() > 0)
      break;
    siblings->erase(child);
  }
  by_name_.erase(entry);
  return true;
}

// NOLINTNEXTLINE(misc-no-recursion): a pattern's size bounds it
void TriggerIndex::collect(const Node& node, std::string_view rest, Matches& found) {
  const auto take = [&](const Matches& triggers) {
    found.insert(found.end(), triggers.begin(), triggers.end());
  };
  const std::string_view token = take_until(rest, '.');
  take(node.any_more);
  if (rest.empty()) take(node.one_more);
  if (node.children.empty()) return;
  for (const std::string_view wanted : {token, std::string_view("*")}) {
    if (const auto child = node.children.find(wanted); child != node.children.end()) {
      rest.empty() ? take(child->second.ending) : collect(child->second, rest, found);
    }
    if (token == "*") break;
  }
}

ActiveTriggers TriggerIndex::all() const {
  ActiveTriggers triggers;
  triggers.reserve(by_name_.size());
  for (const auto& [name, active] : by_name_) triggers.push_back(active);
  return triggers;
}

void TriggerIndex::match(const Event& event, Matches& found) const {
  found.clear();
  for (const std::string_view type : {event.type(), std::string_view()}) {
    const auto entry = types_.find(type);
    if (entry == types_.end()) continue;
    const Node& node = entry->second;
    for (ActiveTrigger* active : node.ending) found.push_back(active);
    if (node.one_more.empty() && node.any_more.empty() && node.children.empty()) continue;
    std::string_view subject = event.subject();
    if (subject.empty()) subject = event.type();
    // No pattern matches a subject that has an empty token.
    if (matches(">", subject)) collect(node, subject, found);
  }
  std::optional<TextMap> metadata;
  std::erase_if(found, [&](const ActiveTrigger* active) {
    const Filter& filter = active->trigger.filter;
    if (!filter.source.empty() && filter.source != event.source()) return true;
    if (filter.metadata.empty()) return false;
    if (!metadata) metadata = event.metadata();
    return !std::ranges::includes(*metadata, filter.metadata);
  });
}

}  // namespace busway
