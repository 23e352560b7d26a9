#include "eventing/webhooks/filter.h"

#include "base/pattern.h"

namespace busway::eventing {

const Filter& filter_at(const Hook& hook, std::uint64_t seq) {
  int index = hook.filters_size() - 1;
  while (index > 0 && hook.filters(index).from_seq() > seq) --index;
  return hook.filters(index);
}

bool takes(const Tenant& tenant, const Hook& hook, const Filter& filter, const Passage& passage) {
  if (!filter.sources().empty() && std::ranges::count(filter.sources(), passage.source) == 0)
    return false;
  if (filter.types().empty()) return role_of(hook) >= least_role_for(tenant, passage.type);
  return std::ranges::any_of(
      filter.types(), [&](const std::string& pattern) { return matches(pattern, passage.type); });
}

std::vector<Stretch> stretches_owed(const Hook& hook, const stored::Progress& progress) {
  std::vector<Stretch> stretches{
      {0, std::max(progress.next(), hook.filters(0).from_seq()), Stretch::endless}};
  for (const Hook::Replay& replay : hook.replays()) {
    const std::uint64_t from =
        replay.number() == progress.replay() ? progress.replay_next() : replay.from_seq();
    if (replay.number() >= progress.replay() && from <= replay.to_seq()) {
      stretches.push_back({replay.number(), from, replay.to_seq() + 1});
    }
  }
  return stretches;
}

}  // namespace busway::eventing
