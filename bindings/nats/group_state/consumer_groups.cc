#include "bindings/nats/group_state/consumer_groups.h"

#include <algorithm>

#include "base/pattern.h"
#include "base/uuid.h"
#include "bindings/nats/group_state/history_start.h"
#include "bindings/nats/namespace/record_codec.h"
#include "bus/delivery/log.h"
#include "jetstream/stream_search.h"

namespace busway::nats {
namespace {

using namespace std::chrono_literals;

// After this long, whoever was changing a group is taken to have died.
constexpr auto longest_change = 10s;

// nats-server 2.10.27 skips the messages of one of a consumer's filters if it is a prefix of
// another, or if another has a wildcard where the two first differ (IntersectStree, in its
// sublist.go).
bool part_at_literal_tokens(std::string_view a, std::string_view b) {
  while (!a.empty() && !b.empty()) {
    const std::string_view token_a = take_until(a, '.');
    const std::string_view token_b = take_until(b, '.');
    if (token_a != token_b) return !has_wildcard(token_a) && !has_wildcard(token_b);
  }
  return false;
}

// Returns whether it added any. One that a wider pattern covers is noted too, so that it is still
// owed, from the same moment, when the wider one is dropped.
bool widen(records::ConsumerGroup& group, const std::vector<std::string>& patterns,
           const records::StreamPosition& now) {
  const int known = group.channels_size();
  for (const std::string& pattern : patterns) {
    if (std::ranges::count(group.channels(), pattern, &records::ConsumerGroup::Channel::pattern) >
        0)
      continue;
    // The first that covers it has been owed longest.
    const auto wider = std::ranges::find_if(
        group.channels(), [&](const auto& channel) { return covers(channel.pattern(), pattern); });
    records::StreamPosition after = wider == group.channels().end() ? now : wider->after();
    records::ConsumerGroup::Channel& channel = *group.add_channels();
    channel.set_pattern(pattern);
    *channel.mutable_after() = std::move(after);
  }
  return group.channels_size() > known;
}

}  // namespace

void refuse_unknown(const std::string& consumer) {
  fail(ErrorCode::not_found, "there is no subscriber named {}",
       quote(unescape_group_name(consumer)));
}

bool owes(const records::ConsumerGroup& group, std::string_view channel,
          const std::optional<jetstream::MessageId>& stamp) {
  return std::ranges::any_of(group.channels(), [&](const records::ConsumerGroup::Channel& entry) {
    return matches(entry.pattern(), channel) &&
           (!stamp || stamp->sequence > entry.after().sequence() ||
            unix_nanos(stamp->time) > entry.after().unix_nanos());
  });
}

records::StreamPosition position_at(std::uint64_t sequence, const jetstream::StreamInfo& stream) {
  records::StreamPosition position;
  position.set_sequence(std::min(sequence, stream.last));
  position.set_unix_nanos(unix_nanos(std::max(stream.last_time, stream.created)));
  return position;
}

std::uint64_t sequence_after(const records::StreamPosition& position,
                             const jetstream::StreamInfo& stream) {
  const bool is_from_this_stream =
      position.sequence() <= stream.last && position.unix_nanos() >= unix_nanos(stream.created);
  return is_from_this_stream ? position.sequence() + 1 : 1;
}

std::vector<std::string> disjoint_cover(std::vector<std::string> patterns) {
  std::vector<std::string> cover;
  while (!patterns.empty()) {
    std::string pattern = std::move(patterns.back());
    patterns.pop_back();
    const auto clash = std::ranges::find_if(
        cover, [&](const std::string& other) { return !part_at_literal_tokens(other, pattern); });
    if (clash == cover.end()) {
      cover.push_back(std::move(pattern));
    } else {
      patterns.push_back(generalize(*clash, pattern));
      cover.erase(clash);
    }
  }
  std::ranges::sort(cover);
  return cover;
}

ConsumerGroups::ConsumerGroups(NamespaceClient& client, jetstream::Api api)
    : client_(client),
      layout_(client.layout()),
      api_(std::move(api)),
      records_(client.records(api_)),
      token_(random_token()) {}

JoinedGroup ConsumerGroups::join(const SubscriberConfig& config,
                                 const records::StreamPosition& known_floor) {
  if (!config.named()) return join_unnamed(config, known_floor);
  // A member that is only restoring its consumer has had its warning.
  bool has_checked_start = known_floor.unix_nanos() != 0;
  return change(escape_group_name(config.name), [&](State& state) {
    const bool is_new = !state.group;
    if (!std::exchange(has_checked_start, true)) {
      warn_of_unmet_start(config, state.stream, !is_new || state.consumer);
    }
    if (is_new) state.group = new_group(config, state);
    records::ConsumerGroup& group = *state.group;
    check_members_agree(
        config, group.tenant(),
        group.exclusive() || (config.options.exclusive && config.options.join_if_shared));
    const bool widened =
        widen(group, config.channels, position_at(state.stream.last, state.stream));
    const bool is_ordered =
        config.options.order ? config.options.order == Order::by_key : group.ordered();
    const bool switched = is_ordered != group.ordered();
    group.set_ordered(is_ordered);
    if (state.consumer) {
      return is_new || widened || switched || !consumer_takes_all(state) ? Change::filters
                                                                         : Change::none;
    }
    const bool floor_is_later = sequence_after(known_floor, state.stream) >
                                sequence_after(group.resume_after(), state.stream);
    // A member that was running before knows better than `start` where the group had got to.
    if (floor_is_later || (is_new && known_floor.unix_nanos() != 0)) {
      *group.mutable_resume_after() = known_floor;
      if (is_new) group.clear_began_after();
    }
    return Change::restart;
  });
}

JoinedGroup ConsumerGroups::join_unnamed(const SubscriberConfig& config,
                                         const records::StreamPosition& known_floor) {
  const jetstream::StreamInfo stream = client_.ensure_streams(api_);
  records::ConsumerGroup group = new_group(config, {.stream = stream});
  if (known_floor.unix_nanos() != 0) {
    *group.mutable_resume_after() = known_floor;
  } else {
    warn_of_unmet_start(config, stream, /*group_exists=*/false);
  }
  const auto ack_wait = config.bus->jetstream.ack_wait;
  api_.put_consumer(layout_.events_stream, {.name = config.name,
                                            .filters = filters_for(group),
                                            .start = sequence_after(group.resume_after(), stream),
                                            .ack_wait = ack_wait,
                                            .replicas = stream.replicas});
  return {std::move(group), ack_wait};
}

records::ConsumerGroup ConsumerGroups::new_group(const SubscriberConfig& config,
                                                 const State& state) const {
  records::ConsumerGroup group;
  group.set_incarnation(random_token());
  group.set_tenant(config.options.tenant);
  group.set_exclusive(config.options.exclusive);
  group.set_ordered(true);
  *group.mutable_resume_after() = start_of(config, state.stream);
  widen(group, config.channels, {});
  if (state.consumer) {
    // Its record is lost. Narrowing it would lose what it is owed.
    std::vector<std::string> taken;
    for (const std::string& filter : state.consumer->config.filters) {
      taken.push_back(layout_.channel_of(filter));
    }
    widen(group, taken, {});
    *group.mutable_resume_after() = position_at(state.consumer->floor, state.stream);
  } else {
    *group.mutable_began_after() = group.resume_after();
  }
  return group;
}

records::StreamPosition ConsumerGroups::start_of(const SubscriberConfig& config,
                                                 const jetstream::StreamInfo& stream) const {
  const Start::Point& start = config.options.start;
  std::uint64_t first = stream.last + 1;
  if (const auto* sequence = std::get_if<Start::Sequence>(&start)) {
    first = sequence->value;
  } else if (const auto* time = std::get_if<Time>(&start)) {
    first = jetstream::sequence_at(api_, layout_.events_stream, stream, *time);
  } else if (std::holds_alternative<Start::Oldest>(start) ||
             (std::holds_alternative<std::monostate>(start) && config.named())) {
    first = stream.first;
  }
  first = std::max(first, first_untrimmed(client_, api_, stream));
  return position_at(std::max<std::uint64_t>(first, 1) - 1, stream);
}

void ConsumerGroups::warn_of_unmet_start(const SubscriberConfig& config,
                                         const jetstream::StreamInfo& stream,
                                         bool group_exists) const {
  const auto* sequence = std::get_if<Start::Sequence>(&config.options.start);
  const auto* time = std::get_if<Time>(&config.options.start);
  if (sequence == nullptr && time == nullptr) return;
  const auto warn = [&](const std::string& problem) {
    log(client_.options(), LogLevel::warning, "subscriber {} does not start where it asked to: {}",
        quote(config.name), problem);
  };
  const std::uint64_t first = first_untrimmed(client_, api_, stream);
  const auto first_message =
      api_.next_message(layout_.events_stream, std::max<std::uint64_t>(first, 1), ">");
  const Time oldest = first_message ? first_message->time : stream.last_time;
  if (group_exists) {
    warn("it exists already, and resumes where it stopped");
  } else if (first > 1 && (time != nullptr ? *time < oldest : sequence->value < first)) {
    warn(fmt::format("events before sequence {} ({}) have been trimmed, so it starts there", first,
                     oldest.to_string()));
  } else if (time != nullptr ? *time > Time::now() : sequence->value > stream.last + 1) {
    warn("that point is still to come, so it starts now");
  }
}

// The record is written first, and locked, so that a crash at any point leaves what the next member
// needs to finish the change, and trimming knows what a missing consumer is owed.
JoinedGroup ConsumerGroups::change(const std::string& consumer, const Edit& edit) {
  while (true) {
    State state = read_unlocked(consumer);
    const Change wanted = edit(state);
    if (!state.group) refuse_unknown(consumer);
    records::ConsumerGroup& group = *state.group;
    if (wanted == Change::none && group.changing().empty()) return {group, state.ack_wait};

    jetstream::ConsumerConfig config{consumer, true, filters_for(group), 1, state.ack_wait};
    const Change change = wanted == Change::restart ? wanted : needed_for(config.filters, state);
    group.set_changing(token_);
    const auto locked = write(consumer, state.revision, group);
    if (!locked) continue;

    if (change == Change::restart && state.consumer)
      api_.delete_consumer(layout_.events_stream, consumer);
    config.start = change == Change::restart ? sequence_after(group.resume_after(), state.stream)
                                             : state.consumer->config.start;
    if (change != Change::none) api_.put_consumer(layout_.events_stream, config);
    group.clear_changing();
    if (write(consumer, *locked, group)) return {group, state.ack_wait};
  }
}

ConsumerGroups::Change ConsumerGroups::needed_for(const std::vector<std::string>& filters,
                                                  const State& state) {
  if (!state.consumer) return Change::restart;
  return std::ranges::is_permutation(filters, state.consumer->config.filters) ? Change::none
                                                                              : Change::filters;
}

ConsumerGroups::State ConsumerGroups::read_unlocked(const std::string& consumer) {
  State state{.stream = client_.ensure_streams(api_)};
  for (auto unchanged_since = Clock::now();;) {
    const auto stored = records_.get(layout_.state_subject("name", consumer));
    const std::uint64_t revision = stored ? stored->sequence : 0;
    if (std::exchange(state.revision, revision) != revision) unchanged_since = Clock::now();
    state.group = stored ? std::optional(decode_group(*stored)) : std::nullopt;
    if (!state.group || state.group->changing().empty() || state.group->changing() == token_ ||
        Clock::now() - unchanged_since > longest_change) {
      break;
    }
    if (!api_.context().pause(10ms)) {
      fail(ErrorCode::timeout, "another process is still changing the consumer group {}",
           quote(unescape_group_name(consumer)));
    }
  }
  state.consumer = api_.find_consumer(layout_.events_stream, consumer);
  state.ack_wait =
      state.consumer ? state.consumer->config.ack_wait : client_.options().jetstream.ack_wait;
  // Read last, so that no position in the record and no floor lies past its end.
  state.stream = api_.stream(layout_.events_stream);
  return state;
}

std::optional<std::uint64_t> ConsumerGroups::write(const std::string& consumer,
                                                   std::uint64_t revision,
                                                   const records::ConsumerGroup& group) {
  if (api_.context().spent())
    fail(ErrorCode::timeout, "the consumer group's record keeps changing");
  return records_.replace(layout_.state_subject("name", consumer), revision, encode_group(group));
}

std::vector<std::string> ConsumerGroups::filters_for(const records::ConsumerGroup& group) const {
  std::vector<std::string> filters;
  for (const auto& channel : group.channels()) {
    filters.push_back(layout_.event_filter(channel.pattern()));
  }
  filters = disjoint_cover(std::move(filters));
  if (filters.size() == 1) return filters;
  for (std::string& filter : filters) filter = layout_.for_any_namespace(filter);
  return filters;
}

bool ConsumerGroups::consumer_takes_all(const State& state) const {
  return state.group && state.consumer &&
         std::ranges::all_of(filters_for(*state.group), [&](const auto& wanted) {
           return std::ranges::any_of(state.consumer->config.filters,
                                      [&](const auto& filter) { return covers(filter, wanted); });
         });
}

std::optional<records::ConsumerGroup> ConsumerGroups::find(const std::string& consumer) const {
  const auto stored = records_.get(layout_.state_subject("name", consumer));
  if (!stored) return {};
  return decode_group(*stored);
}

std::vector<std::pair<std::string, records::ConsumerGroup>> ConsumerGroups::all() const {
  std::vector<std::pair<std::string, records::ConsumerGroup>> groups;
  for (const auto& stored : records_.list(layout_.state_subject("name", "*"))) {
    groups.emplace_back(stored.subject.substr(stored.subject.rfind('.') + 1), decode_group(stored));
  }
  return groups;
}

void ConsumerGroups::drop_channel(const std::string& consumer, std::string_view pattern) {
  bool dropped = false;
  change(consumer, [&](State& state) {
    if (!state.group) refuse_unknown(consumer);
    auto& channels = *state.group->mutable_channels();
    const auto entry =
        std::ranges::find(channels, pattern, &records::ConsumerGroup::Channel::pattern);
    if (entry == channels.end() && !dropped) {
      fail(ErrorCode::not_found, "{} does not list {}; a pattern is dropped as it was listed",
           quote(unescape_group_name(consumer)), quote(pattern));
    }
    if (entry == channels.end()) return Change::filters;
    if (channels.size() == 1) refuse("that is the group's only channel; delete the group instead");
    channels.erase(entry);
    dropped = true;
    return Change::filters;
  });
}

void ConsumerGroups::skip_through(const std::string& consumer, std::uint64_t sequence) {
  change(consumer, [&](State& state) {
    if (!state.group) refuse_unknown(consumer);
    if (state.consumer && state.consumer->floor >= sequence) return Change::none;
    *state.group->mutable_resume_after() = position_at(sequence, state.stream);
    return Change::restart;
  });
}

void ConsumerGroups::rewind_to(const std::string& consumer, std::uint64_t sequence) {
  change(consumer, [&](State& state) {
    if (!state.group) refuse_unknown(consumer);
    records::ConsumerGroup& group = *state.group;
    const records::StreamPosition start = position_at(sequence - 1, state.stream);
    const auto move_back = [&](records::StreamPosition& position) {
      if (sequence_after(position, state.stream) > sequence) position = start;
    };
    for (auto& channel : *group.mutable_channels()) move_back(*channel.mutable_after());
    move_back(*group.mutable_began_after());
    *group.mutable_resume_after() = start;
    // This makes its checkpoints void.
    group.set_incarnation(random_token());
    return Change::restart;
  });
}

void ConsumerGroups::set_has_parked_events(const std::string& consumer, bool has_some) {
  while (const auto stored = records_.get(layout_.state_subject("name", consumer))) {
    records::ConsumerGroup group = decode_group(*stored);
    if (group.has_parked_events() == has_some) return;
    group.set_has_parked_events(has_some);
    if (write(consumer, stored->sequence, group)) return;
  }
}

void ConsumerGroups::remove(const std::string& consumer) {
  // The record goes first. Left without its consumer, it would hold back every event since the
  // group began.
  records_.erase(layout_.state_subject("name", consumer));
  api_.delete_consumer(layout_.events_stream, consumer);
  for (const char* kind : {"lease", "parking", "expiry"})
    records_.erase(layout_.state_subject(kind, consumer));
  for (const char* kind : {"position", "request"}) {
    for (const auto& record : records_.list(layout_.state_subject(kind, consumer + ".*"))) {
      records_.erase(record);
    }
  }
  if (const auto parked = api_.find_stream(layout_.parked_stream); parked && parked->messages > 0) {
    api_.discard_matching(layout_.parked_stream, parked->last,
                          layout_.parked_subject(consumer, "*"));
  }
}

}  // namespace busway::nats
