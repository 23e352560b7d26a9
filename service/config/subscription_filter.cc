#include "service/config/subscription_filter.h"

#include "base/pattern.h"

namespace busway::service {

const Filter& filter_at(const Webhook& webhook, std::uint64_t seq) {
  int index = webhook.filters_size() - 1;
  while (index > 0 && webhook.filters(index).from_seq() > seq) --index;
  return webhook.filters(index);
}

bool matches_filter(const Tenant& tenant, const Webhook& webhook, const Filter& filter,
                    const EventAttributes& attributes) {
  if (!filter.sources().empty() && std::ranges::count(filter.sources(), attributes.source) == 0)
    return false;
  if (filter.types().empty()) return role_of(webhook) >= least_role_for(tenant, attributes.type);
  return std::ranges::any_of(filter.types(), [&](const std::string& pattern) {
    return matches(pattern, attributes.type);
  });
}

bool would_receive(const Tenant& tenant, const Webhook& webhook, const Filter& filter,
                   const EventAttributes& attributes) {
  return matches_filter(tenant, webhook, filter, attributes) &&
         check_access(tenant, role_of(webhook),
                      {attributes.type, attributes.source, webhook.id()}) ==
             AccessDecision::allowed;
}

std::vector<SequenceRange> backlog_ranges(const Webhook& webhook,
                                          const stored::Progress& progress) {
  std::vector<SequenceRange> ranges{
      {0, std::max(progress.next(), webhook.filters(0).from_seq()), SequenceRange::endless}};
  for (const Webhook::Replay& replay : webhook.replays()) {
    const std::uint64_t from =
        replay.number() == progress.replay() ? progress.replay_next() : replay.from_seq();
    if (replay.number() >= progress.replay() && from <= replay.to_seq()) {
      ranges.push_back({replay.number(), from, replay.to_seq() + 1});
    }
  }
  return ranges;
}

std::uint64_t backlog_start(const Webhook& webhook, const stored::Progress& progress) {
  return std::ranges::min(backlog_ranges(webhook, progress), {}, &SequenceRange::from).from;
}

}  // namespace busway::service
