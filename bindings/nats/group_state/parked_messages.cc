#include "bindings/nats/group_state/parked_messages.h"

#include <algorithm>
#include <set>

#include "base/fail.h"
#include "bindings/nats/namespace/record_codec.h"
#include "bus/delivery/parked_record.h"
#include "bus/event/event_access.h"

namespace busway::nats {
namespace {

std::string encode_parked(const ParkedEvent& parked, const std::string& writer) {
  auto record = to_parked_record<records::ParkedEvent>(parked);
  record.set_writer(writer);
  record.set_order(parked.order);
  return encode_record(std::move(record));
}

ParkedEvent parked_from(std::uint64_t id, const records::ParkedEvent& record) {
  ParkedEvent parked = from_parked_record(record);
  parked.id = id;
  parked.order = record.order();
  return parked;
}

}  // namespace

ParkedMessages::ParkedMessages(NamespaceClient& client, std::string consumer,
                               std::function<CallContext()> new_context)
    : client_(client),
      consumer_(std::move(consumer)),
      stream_(client.layout().parked_stream),
      new_context_(std::move(new_context)) {}

// Asking for the next message at each of several sequences finds a run of them in one round trip.
std::vector<std::uint64_t> ParkedMessages::scan(
    const records::ParkingState& state,
    const std::function<void(ParkedEvent, const std::string& writer)>& visit) {
  const std::string filter = client_.layout().parked_subject(consumer_, "*");
  const std::string event_subject = client_.layout().parked_subject(consumer_, "event");
  std::set<std::uint64_t> unused;
  scanned_ = 0;
  const auto take = [&](const jetstream::StoredMessage& message) {
    ++scanned_;
    unused.insert(message.sequence);
    if (message.subject != event_subject) return;
    auto record = decode(message.data);
    const auto committed = state.committed_through().find(record.writer());
    if (committed == state.committed_through().end() || committed->second < message.sequence)
      return;
    const auto complete = whole(message.sequence, record);
    if (!complete) return;
    unused.erase(message.sequence);
    for (const std::uint64_t part : record.parts()) unused.erase(part);
    visit(parked_from(message.sequence, *complete), record.writer());
  };
  if (!jetstream::Api(client_.connection(), new_context_()).find_stream(stream_)) return {};
  for (std::uint64_t next = 1, width = 1; width > 0;) {
    std::vector<jetstream::MessageQuery> queries;
    queries.reserve(width);
    for (std::uint64_t i = 0; i < width; ++i)
      queries.push_back(jetstream::MessageQuery::next(next + i, filter));
    width = 0;
    for (const auto& message : batch_api().get_messages(stream_, queries)) {
      if (!message || message->sequence < next) continue;
      take(*message);
      next = message->sequence + 1;
      width = std::min<std::uint64_t>(width + 2, jetstream::BatchApi::max_gets);
    }
  }
  return {unused.begin(), unused.end()};
}

std::vector<std::uint64_t> ParkedMessages::scan_all(
    const records::ParkingState& state,
    const std::function<void(ParkedEvent, const std::string& writer)>& visit) {
  std::uint64_t counted = 0;
  for (const auto& [subject, count] :
       jetstream::Api(client_.connection(), new_context_())
           .count_by_subject(stream_, client_.layout().parked_subject(consumer_, "*"))) {
    counted += count;
  }
  std::vector<std::uint64_t> unused = scan(state, visit);
  if (scanned_ < counted) {
    fail(ErrorCode::unavailable, "the server gave {} of the {} messages of parked events", scanned_,
         counted);
  }
  return unused;
}

void ParkedMessages::write(std::span<ParkedEvent> events, const std::string& writer) {
  const Layout& layout = client_.layout();
  const std::size_t part_bytes = client_.connection().max_payload();
  std::vector<std::string> encoded;
  encoded.reserve(events.size());
  std::map<std::size_t, std::vector<std::uint64_t>> parts_by_index;
  std::vector<jetstream::Outgoing> messages;
  for (const ParkedEvent& event : events) {
    std::string& bytes = encoded.emplace_back(client_.codec().encrypt(
        encode_parked(event, writer), layout.parked_subject(consumer_, "event")));
    if (bytes.size() > part_bytes) {
      std::vector<jetstream::Outgoing> parts;
      for (std::size_t offset = 0; offset < bytes.size(); offset += part_bytes) {
        parts.push_back({layout.parked_subject(consumer_, "part"),
                         std::string_view(bytes).substr(offset, part_bytes)});
      }
      const auto& sequences = parts_by_index[messages.size()] = batch_api().publish(parts);
      records::ParkedEvent index;
      index.set_writer(writer);
      index.mutable_parts()->Add(sequences.begin(), sequences.end());
      bytes = encode_record(std::move(index));
    }
    messages.push_back({layout.parked_subject(consumer_, "event"), bytes});
  }
  const std::vector<std::uint64_t> ids = batch_api().publish(messages);
  for (std::size_t i = 0; i < events.size(); ++i) events[i].id = ids[i];
  for (auto& [index, sequences] : parts_by_index) parts_[ids[index]] = std::move(sequences);
}

std::vector<std::optional<jetstream::StoredMessage>> ParkedMessages::get(
    std::span<const std::uint64_t> sequences) {
  std::vector<jetstream::MessageQuery> queries;
  queries.reserve(sequences.size());
  for (const std::uint64_t sequence : sequences)
    queries.push_back(jetstream::MessageQuery::at(sequence));
  return batch_api().get_messages(stream_, queries);
}

std::optional<records::ParkedEvent> ParkedMessages::whole(std::uint64_t id,
                                                          records::ParkedEvent record) {
  if (record.parts().empty()) return record;
  const auto& sequences = parts_[id] = {record.parts().begin(), record.parts().end()};
  std::string joined;
  for (const auto& part : get(sequences)) {
    if (!part) return {};
    joined += part->data;
  }
  return decode(std::move(joined));
}

records::ParkedEvent ParkedMessages::decode(std::string stored) const {
  jetstream::StoredMessage message;
  message.subject = client_.layout().parked_subject(consumer_, "event");
  message.data = client_.codec().decode(std::move(stored), message.subject);
  return decode_record<records::ParkedEvent>(message);
}

std::vector<std::optional<Event>> ParkedMessages::read(std::span<const std::uint64_t> ids) {
  const std::string event_subject = client_.layout().parked_subject(consumer_, "event");
  std::vector<std::optional<Event>> events;
  for (const auto& message : get(ids)) {
    std::optional<Event>& event = events.emplace_back();
    if (!message || message->subject != event_subject) continue;
    if (const auto record = whole(message->sequence, decode(message->data))) {
      event = parked_from(message->sequence, *record).event;
    }
  }
  return events;
}

void ParkedMessages::erase(std::span<const std::uint64_t> ids) {
  if (ids.empty()) return;
  std::vector<std::uint64_t> sequences(ids.begin(), ids.end());
  for (const std::uint64_t id : ids) {
    if (const auto parts = parts_.find(id); parts != parts_.end()) {
      sequences.insert(sequences.end(), parts->second.begin(), parts->second.end());
    }
  }
  batch_api().delete_messages(stream_, sequences);
  for (const std::uint64_t id : ids) parts_.erase(id);
}

}  // namespace busway::nats
