#include "service/config/captured_channels.h"

#include <set>

#include "base/pattern.h"
#include "bus/catalog/channel_name.h"

namespace busway::service {
namespace {

constexpr std::size_t most_captured_patterns = 256;
constexpr std::size_t longest_shared_prefix = 4;

// The first tokens with the dot after them. Returns nothing unless more tokens follow.
std::optional<std::string_view> prefix_of(std::string_view pattern, std::size_t tokens) {
  std::size_t size = 0;
  for (; tokens > 0; --tokens) {
    size = pattern.find('.', size) + 1;
    if (size == 0) return {};
  }
  return pattern.substr(0, size);
}

// Merges the patterns that share so many first tokens, the largest family first, until few enough
// are left.
void merge_by_prefix(std::set<std::string>& patterns, std::size_t tokens) {
  std::map<std::string_view, std::vector<std::string>> by_prefix;
  for (const std::string& pattern : patterns) {
    if (const auto prefix = prefix_of(pattern, tokens)) by_prefix[*prefix].push_back(pattern);
  }
  std::vector<std::pair<std::string, std::vector<std::string>>> families;
  families.reserve(by_prefix.size());
  for (auto& [prefix, members] : by_prefix)
    families.emplace_back(std::string(prefix) + '>', std::move(members));
  std::ranges::stable_sort(families, std::greater(),
                           [](const auto& family) { return family.second.size(); });
  for (const auto& [merged, members] : families) {
    if (patterns.size() <= most_captured_patterns || members.size() == 1) return;
    for (const std::string& member : members) patterns.erase(member);
    patterns.insert(merged);
  }
}

}  // namespace

std::vector<std::string> bus_channels_of(const Filter& filter) {
  if (filter.types().empty()) return {">"};
  std::vector<std::string> channels(filter.types().begin(), filter.types().end());
  std::erase_if(channels, is_durable);
  return channels;
}

std::vector<std::string> channels_to_capture(const ConfigSnapshot& snapshot,
                                             const std::vector<std::string>& patterns) {
  std::set<std::string> all(patterns.begin(), patterns.end());
  std::erase_if(all, is_durable);
  for (const Tenant* tenant : snapshot.tenants()) {
    for (const auto& [id, webhook] : tenant->webhooks) {
      for (std::string& channel : bus_channels_of(current_filter(*webhook)))
        all.insert(std::move(channel));
    }
  }
  for (std::size_t tokens = longest_shared_prefix; all.size() > most_captured_patterns; --tokens)
    merge_by_prefix(all, tokens);
  std::vector<std::string> channels;
  std::ranges::copy_if(all, std::back_inserter(channels), [&](const std::string& pattern) {
    return std::ranges::none_of(
        all, [&](const std::string& wide) { return wide != pattern && covers(wide, pattern); });
  });
  return channels;
}

}  // namespace busway::service
