#include "bindings/journal/position.h"

#include <algorithm>

#include "base/fail.h"
#include "base/pattern.h"
#include "base/text.h"

namespace busway::journal {

std::uint64_t unread_from(const records::Group& group, std::string_view channel) {
  std::uint64_t owed_from = never;
  std::uint64_t next = 0;
  for (const auto& listed : group.channels()) {
    if (!matches(listed.pattern(), channel)) continue;
    owed_from = std::min(owed_from, listed.owed_from());
    next = std::max(next, listed.next());
  }
  return std::max(owed_from, next);
}

std::uint64_t first_pending(const records::Group& group) {
  std::uint64_t first = group.unfinished().empty() ? never : group.unfinished(0);
  for (const auto& listed : group.channels()) first = std::min(first, listed.next());
  return first;
}

std::size_t count_unfinished(const records::Group& group, std::uint64_t first, std::uint64_t last) {
  const auto& all = group.unfinished();
  return std::upper_bound(all.begin(), all.end(), last) -
         std::lower_bound(all.begin(), all.end(), first);
}

bool is_pending(const records::Group& group, std::uint64_t sequence, std::string_view channel) {
  const std::uint64_t from = unread_from(group, channel);
  return sequence >= from || (from != never && count_unfinished(group, sequence, sequence) > 0);
}

// The new pattern must not claim to have read what an older one is still owed.
bool add_channel(records::Group& group, const std::string& pattern, std::uint64_t from) {
  std::uint64_t next = from;
  for (const auto& listed : group.channels()) {
    if (listed.pattern() == pattern) return false;
    if (overlap(listed.pattern(), pattern)) next = std::min(next, listed.next());
  }
  records::Group::Channel& added = *group.add_channels();
  added.set_pattern(pattern);
  added.set_owed_from(from);
  added.set_next(next);
  return true;
}

void drop_channel(records::Group& group, std::string_view pattern) {
  auto& channels = *group.mutable_channels();
  const auto dropped = std::ranges::find(channels, pattern, &records::Group::Channel::pattern);
  if (dropped == channels.end()) {
    fail(ErrorCode::not_found, "the consumer group {} does not list {}", quote(group.name()),
         quote(pattern));
  }
  for (auto& listed : channels) {
    if (!covers(pattern, listed.pattern())) continue;
    listed.set_owed_from(std::min(listed.owed_from(), dropped->owed_from()));
    listed.set_next(std::max(listed.next(), dropped->next()));
  }
  channels.erase(dropped);
}

void skip_to(records::Group& group, std::uint64_t sequence) {
  for (auto& listed : *group.mutable_channels()) listed.set_next(std::max(listed.next(), sequence));
  auto& unfinished = *group.mutable_unfinished();
  unfinished.erase(unfinished.begin(),
                   std::lower_bound(unfinished.begin(), unfinished.end(), sequence));
}

void rewind_to(records::Group& group, std::uint64_t sequence) {
  for (auto& listed : *group.mutable_channels()) {
    listed.set_owed_from(std::min(listed.owed_from(), sequence));
    listed.set_next(std::min(listed.next(), sequence));
  }
  auto& unfinished = *group.mutable_unfinished();
  unfinished.erase(std::lower_bound(unfinished.begin(), unfinished.end(), sequence),
                   unfinished.end());
  group.clear_crashes();
  group.clear_crashed_through();
}

}  // namespace busway::journal
