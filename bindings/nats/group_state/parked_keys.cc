#include "bindings/nats/group_state/parked_keys.h"

#include <algorithm>
#include <set>

#include "base/uuid.h"
#include "bindings/nats/group_state/consumer_groups.h"
#include "bindings/nats/namespace/record_codec.h"

namespace busway::nats {

using namespace std::chrono_literals;

ParkedKeys::ParkedKeys(NamespaceClient& client, const std::string& consumer)
    : client_(client),
      consumer_(consumer),
      state_subject_(client.layout().state_subject("parking", consumer)),
      messages_(client, consumer, [] { return CallContext{deadline_after(api_timeout)}; }) {}

ParkingSummary ParkedKeys::summary(const jetstream::Api& api) const {
  const auto stored = client_.records(api).get(state_subject_);
  if (!stored) return {};
  const auto state = decode_record<records::ParkingState>(*stored);
  ParkingSummary summary{state.keys(), state.events()};
  try {
    summary.last_error = client_.codec().decode(state.last_error(), state_subject_);
  } catch (const Error& error) {
    summary.last_error = error.what();
  }
  return summary;
}

void ParkedKeys::scan(const std::function<void(ParkedEvent)>& visit) {
  const auto stored = client_.records(client_.api()).get(state_subject_);
  if (!stored) return;
  auto state = decode_record<records::ParkingState>(*stored);
  // While this reads, the leader may replace an event that is still ahead with a newer message.
  for (auto& [writer, through] : *state.mutable_committed_through()) {
    through = std::numeric_limits<std::uint64_t>::max();
  }
  messages_.scan(
      state, [&](ParkedEvent parked, const std::string& /*writer*/) { visit(std::move(parked)); });
}

std::map<std::uint64_t, ParkedKeys::Entry> ParkedKeys::read_all(const Selector& selects) {
  std::map<std::uint64_t, Entry> entries;
  scan([&](ParkedEvent parked) {
    Entry& entry = entries[parked.order];
    entry.ids.push_back(parked.id);
    entry.key = {std::move(parked.key), 1, parked.history.attempts, std::move(parked.history.error),
                 parked.due};
    entry.is_selected = selects && selects(parked.event);
  });
  return entries;
}

std::vector<ParkedKey> ParkedKeys::list() {
  if (!client_.api().find_stream(client_.layout().state_stream) ||
      !ConsumerGroups(client_, client_.api()).find(consumer_)) {
    refuse_unknown(consumer_);
  }
  ParkedKeyList keys;
  for (auto& [order, entry] : read_all({})) keys.add(std::move(entry.key));
  return keys.take_sorted();
}

std::uint64_t ParkedKeys::request(std::string_view key, ParkedKeyAction action,
                                  PeerDiscovery& peers) {
  std::uint64_t events = 0;
  for (const ParkedKey& parked : list()) events += parked.key == key ? parked.events : 0;
  if (events == 0) return 0;
  records::ParkedKeyRequest record;
  *record.mutable_key() = key;
  record.set_dead_letter(action == ParkedKeyAction::dead_letter);
  const std::string subject =
      client_.layout().state_subject("request", consumer_ + '.' + random_token());
  const jetstream::Records records = client_.records(client_.api());
  records.put(subject, encode_record(std::move(record)));
  if (!peers.anyone_runs(consumer_)) return events;
  for (const CallContext waiting{deadline_after(5s)};
       records.get(subject) && waiting.pause(20ms);) {
    peers.announce_change(consumer_);
  }
  return events;
}

void ParkedKeys::take_requests(
    const jetstream::Api& api,
    const std::function<void(std::string_view, ParkedKeyAction)>& act) const {
  const jetstream::Records records = client_.records(api);
  for (const auto& stored :
       records.list(client_.layout().state_subject("request", consumer_ + ".*"))) {
    const auto request = decode_record<records::ParkedKeyRequest>(stored);
    act(request.key(),
        request.dead_letter() ? ParkedKeyAction::dead_letter : ParkedKeyAction::retry_now);
    records.erase(stored);
  }
}

std::uint64_t ParkedKeys::count(const Selector& selects) {
  return std::ranges::count_if(read_all(selects),
                               [](const auto& entry) { return entry.second.is_selected; });
}

void ParkedKeys::discard(const Selector& selects) {
  const auto stored = client_.records(client_.api()).get(state_subject_);
  std::vector<std::uint64_t> ids;
  std::set<std::string> keys_left;
  std::uint64_t events_left = 0;
  for (const auto& [order, entry] : read_all(selects)) {
    if (entry.is_selected) {
      ids.insert(ids.end(), entry.ids.begin(), entry.ids.end());
    } else {
      keys_left.insert(entry.key.key.empty() ? std::to_string(order) : entry.key.key);
      ++events_left;
    }
  }
  if (!stored || ids.empty()) return;
  messages_.erase(ids);
  auto state = decode_record<records::ParkingState>(*stored);
  state.set_keys(keys_left.size());
  state.set_events(events_left);
  if (events_left == 0) state.clear_last_error();
  // A conflict means that a leader is running, and that keeps the records up to date itself.
  if (client_.records(client_.api())
          .replace(state_subject_, stored->sequence, encode_record(state)) &&
      events_left == 0) {
    ConsumerGroups(client_, client_.api()).set_has_parked_events(consumer_, false);
  }
}

}  // namespace busway::nats
