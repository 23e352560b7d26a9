#include "bindings/inproc/consumer_group.h"

#include <algorithm>
#include <set>

#include "bindings/inproc/member.h"
#include "bus/event/event_access.h"

namespace busway::inproc {

void TakenEvents::fill_batch() {
  std::size_t count = 0;
  for (const Segment& segment : segments) count += segment.events;
  // The events of the last batch are overwritten, which is cheaper than making new ones.
  while (batch.events.size() < count) batch.events.push_back(EventAccess::blank());
  batch.events.erase(batch.events.begin() + static_cast<std::ptrdiff_t>(count), batch.events.end());
  Event* event = batch.events.data();
  for (const Segment& segment : segments) {
    Segment unread{.block = {}, .begin = segment.begin, .events = segment.events};
    const Event& first = *event;
    EventAccess::point_at(unread.pop(), *event++);
    while (unread.events > 0) EventAccess::point_like(first, unread.pop(), *event++);
  }
  batch.begin();
}

ConsumerGroup::ConsumerGroup(const SubscriberConfig& first_member, BlockPool& pool)
    : queue(pool),
      tenant(first_member.options.tenant),
      exclusive(first_member.options.exclusive),
      dispatcher({}) {}

void ConsumerGroup::follow_members() {
  max_events = max_bytes = 0;
  drops = true;
  channels.clear();
  for (const Member* member : members) {
    const SubscriberConfig& config = member->config();
    max_events = std::max(max_events, config.options.queue_events);
    max_bytes = std::max(max_bytes, config.options.queue_bytes);
    drops = drops && config.options.when_full == WhenFull::drop;
    if (!member->is_leaving())
      channels.insert(channels.end(), config.channels.begin(), config.channels.end());
  }
  std::ranges::sort(channels);
  channels.erase(std::ranges::unique(channels).begin(), channels.end());
  if (!journal_feed) return;
  // A member that is leaving still finishes what the journal has accepted for it.
  std::vector<std::weak_ptr<Subscriber>> running;
  std::set<std::string> taken_channels;
  for (Member* member : members) {
    running.push_back(member->weak_from_this());
    if (!exclusive || member == leader())
      taken_channels.insert(member->config().channels.begin(), member->config().channels.end());
  }
  journal_feed->cursor().set_members(std::move(running),
                                     {taken_channels.begin(), taken_channels.end()});
}

Clock::time_point ConsumerGroup::oldest() const {
  if (!taken.empty()) return taken.front().segments.front().since;
  return queue.empty() ? no_deadline : queue.oldest();
}

std::size_t ConsumerGroup::unsettled() const {
  std::size_t count = events;
  for (const TakenEvents& some : taken) {
    if (some.dispatched) count -= some.batch.events.size() - some.batch.unsettled();
  }
  return count;
}

}  // namespace busway::inproc
