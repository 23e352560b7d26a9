#include "bindings/nats/group_state/stored_parking.h"

#include <set>

#include "base/fail.h"
#include "base/uuid.h"
#include "bindings/nats/group_state/consumer_groups.h"
#include "bindings/nats/namespace/record_codec.h"
#include "bus/delivery/log.h"

namespace busway::nats {
namespace {

// The stream of parked events starts at this fraction of the event stream's size.
constexpr std::uint64_t parked_stream_divisor = 64;
constexpr std::chrono::seconds longest_election{15};

}  // namespace

StoredParking::StoredParking(NamespaceClient& client, const std::string& consumer,
                             std::shared_ptr<const Term> term,
                             const std::function<CallContext()>& new_context)
    : client_(client),
      consumer_(consumer),
      state_subject_(client.layout().state_subject("parking", consumer)),
      term_(std::move(term)),
      new_context_(new_context),
      messages_(client, consumer, new_context) {}

void StoredParking::require_term() const {
  if (!term_->permit.is_valid()) fail(ErrorCode::unavailable, "this member's lease has run out");
}

// Around an election, a server can answer a read from an old state, or say that nothing is there.
// Believing that would lose events, so the record is written back by compare-and-set, and the
// messages are checked against the stream's own figures.
void StoredParking::scan(const std::function<void(ParkedEvent)>& visit) {
  const jetstream::Records records = client_.records(api());
  const auto stored = records.get(state_subject_);
  const auto found =
      stored ? decode_record<records::ParkingState>(*stored) : records::ParkingState();
  require_term();
  const auto revision =
      records.replace(state_subject_, stored ? stored->sequence : 0, encode_record(found));
  if (!revision) fail(ErrorCode::unavailable, "the record of the parked events has just changed");
  revision_ = *revision;
  state_ = found;
  state_.clear_committed_through();
  if (found.committed_through().empty()) return;

  std::uint64_t highest = 0;
  for (const auto& [writer, through] : found.committed_through())
    highest = std::max(highest, through);
  if (is_lost_with_stream(highest)) return;
  const auto unused = messages_.scan_all(found, [&](ParkedEvent parked, const std::string& writer) {
    (*state_.mutable_committed_through())[writer] = parked.id;
    visit(std::move(parked));
  });
  erase(unused);
  ConsumerGroups(client_, api()).set_has_parked_events(consumer_, true);
}

bool StoredParking::is_lost_with_stream(std::uint64_t id) {
  if (client_.ensure_optional_stream(api(), "parked", parked_stream_divisor).last >= id) {
    behind_since_.reset();
    return false;
  }
  if (!behind_since_) behind_since_ = Clock::now();
  if (Clock::now() - *behind_since_ < longest_election) {
    fail(ErrorCode::unavailable, "the stream {} lacks events that were parked",
         client_.layout().parked_stream);
  }
  log(client_.options(), LogLevel::error,
      "the parked events of consumer group {} were deleted with the stream {}",
      quote(unescape_group_name(consumer_)), client_.layout().parked_stream);
  return true;
}

// Each group has a budget of its own, so the stream that they share grows when it is nearly full.
void StoredParking::make_space(std::span<const ParkedEvent> events) {
  constexpr std::uint64_t bytes_around_event = 256;
  const std::string& name = client_.layout().parked_stream;
  std::optional<jetstream::StreamInfo> stream = api().find_stream(name);
  if (!stream) stream = client_.ensure_optional_stream(api(), "parked", parked_stream_divisor);
  std::uint64_t needed = stream->bytes;
  for (const ParkedEvent& parked : events) {
    needed += parked.event.protobuf().size() + parked.key.size() + parked.history.error.size() +
              bytes_around_event;
  }
  if (stream->max_bytes && needed > *stream->max_bytes)
    api().enlarge_stream(name, needed + needed / 4);
}

void StoredParking::write(std::span<ParkedEvent> events) {
  require_term();
  std::string writer = std::exchange(writer_, {});
  if (writer.empty()) writer = random_token();
  make_space(events);
  if (has_leftovers_) erase(messages_.scan(state_, [](const ParkedEvent&, const std::string&) {}));
  has_leftovers_ = true;
  messages_.write(events, writer);
  has_leftovers_ = false;
  records::ParkingState state = state_;
  (*state.mutable_committed_through())[writer] = std::ranges::max(events, {}, &ParkedEvent::id).id;
  // The summary follows. Until it does, nobody may conclude that nothing is parked.
  state.set_events(state.events() + events.size());
  commit(state);
  require_term();
  writer_ = std::move(writer);
}

std::vector<std::optional<Event>> StoredParking::read(std::span<const std::uint64_t> ids) {
  if (is_lost_with_stream(std::ranges::max(ids)))
    return std::vector<std::optional<Event>>(ids.size());
  std::vector<std::optional<Event>> events = messages_.read(ids);
  if (std::ranges::all_of(events, [](const auto& event) { return event.has_value(); }))
    return events;
  // An operator may have discarded them. Only a scan that agrees with the stream's count shows
  // that.
  const std::set<std::uint64_t> wanted(ids.begin(), ids.end());
  std::map<std::uint64_t, Event> found;
  messages_.scan_all(state_, [&](ParkedEvent parked, const std::string& /*writer*/) {
    if (wanted.contains(parked.id)) found.emplace(parked.id, std::move(parked.event));
  });
  for (std::size_t i = 0; i < ids.size(); ++i) {
    if (const auto entry = found.find(ids[i]); entry != found.end())
      events[i] = std::move(entry->second);
  }
  return events;
}

void StoredParking::erase(std::span<const std::uint64_t> ids) {
  if (ids.empty()) return;
  // What looks unused to a former leader may be a later leader's.
  require_term();
  messages_.erase(ids);
}

void StoredParking::publish_summary(const ParkingSummary& summary) {
  if (summary.events == 0 && revision_ == 0) return;
  records::ParkingState state = state_;
  state.set_keys(summary.keys);
  state.set_events(summary.events);
  // A handler's error may quote the payload.
  state.set_last_error(client_.codec().encrypt(
      summary.last_error, client_.layout().state_subject("parking", consumer_)));
  if (summary.events == 0) state.Clear();
  commit(state);
}

// Only a former leader or an operator can have changed the record, and this leader knows better.
void StoredParking::commit(const records::ParkingState& state) {
  const jetstream::Records records = client_.records(api());
  ConsumerGroups groups(client_, api());
  if (state.events() == 0) {
    const auto stored = records.get(state_subject_);
    require_term();
    if (stored) records.erase(*stored);
    groups.set_has_parked_events(consumer_, false);
    revision_ = 0;
  }
  for (bool must_flag = state_.events() == 0; state.events() > 0; must_flag = true) {
    require_term();
    if (must_flag) groups.set_has_parked_events(consumer_, true);
    if (const auto revision = records.replace(state_subject_, revision_, encode_record(state))) {
      revision_ = *revision;
      break;
    }
    const auto stored = records.get(state_subject_);
    revision_ = stored ? stored->sequence : 0;
  }
  state_ = state;
}

}  // namespace busway::nats
