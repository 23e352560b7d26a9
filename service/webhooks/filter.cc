#include "service/webhooks/filter.h"

#include "base/pattern.h"

namespace busway::service {

const Filter& filter_at(const Webhook& webhook, std::uint64_t seq) {
  int index = webhook.filters_size() - 1;
  while (index > 0 && webhook.filters(index).from_seq() > seq) --index;
  return webhook.filters(index);
}

bool takes(const Tenant& tenant, const Webhook& webhook, const Filter& filter,
           const Passage& passage) {
  if (!filter.sources().empty() && std::ranges::count(filter.sources(), passage.source) == 0)
    return false;
  if (filter.types().empty()) return role_of(webhook) >= least_role_for(tenant, passage.type);
  return std::ranges::any_of(
      filter.types(), [&](const std::string& pattern) { return matches(pattern, passage.type); });
}

std::vector<SequenceRange> ranges_owed(const Webhook& webhook, const stored::Progress& progress) {
  std::vector<SequenceRange> stretches{
      {0, std::max(progress.next(), webhook.filters(0).from_seq()), SequenceRange::endless}};
  for (const Webhook::Replay& replay : webhook.replays()) {
    const std::uint64_t from =
        replay.number() == progress.replay() ? progress.replay_next() : replay.from_seq();
    if (replay.number() >= progress.replay() && from <= replay.to_seq()) {
      stretches.push_back({replay.number(), from, replay.to_seq() + 1});
    }
  }
  return stretches;
}

}  // namespace busway::service
