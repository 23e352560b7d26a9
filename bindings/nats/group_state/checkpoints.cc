#include "bindings/nats/group_state/checkpoints.h"

#include <bit>

#include "bindings/nats/namespace/record_codec.h"

namespace busway::nats {
namespace {

std::uint64_t frame_of(std::string_view subject) {
  return parse_number<std::uint64_t>(subject.substr(subject.rfind('.') + 1)).value_or(0);
}

}  // namespace

bool is_settled(const records::Checkpoint& checkpoint, std::size_t event) {
  const std::string& bits = checkpoint.settled();
  return event / 8 < bits.size() &&
         (static_cast<unsigned char>(bits[event / 8]) & 1U << event % 8) != 0;
}

void set_settled(records::Checkpoint& checkpoint, std::size_t event) {
  std::string& bits = *checkpoint.mutable_settled();
  bits.resize(std::max(bits.size(), event / 8 + 1));
  bits[event / 8] =
      static_cast<char>(static_cast<unsigned char>(bits[event / 8]) | 1U << event % 8);
}

std::size_t count_settled(const records::Checkpoint& checkpoint) {
  std::size_t count = 0;
  for (const char bits : checkpoint.settled())
    count += std::popcount(static_cast<std::uint8_t>(bits));
  return count;
}

std::set<std::uint64_t> Checkpoints::frames_with_one(const jetstream::Api& api) const {
  const Layout& layout = client_->layout();
  std::set<std::uint64_t> sequences;
  for (const auto& [subject, count] : api.count_by_subject(
           layout.state_stream, layout.state_subject("position", consumer_ + ".*"))) {
    sequences.insert(frame_of(subject));
  }
  return sequences;
}

std::optional<records::Checkpoint> Checkpoints::load(const jetstream::Api& api,
                                                     const jetstream::MessageId& frame) const {
  const auto stored = client_->records(api).get(subject_of(frame));
  if (!stored) return {};
  auto checkpoint = decode_record<records::Checkpoint>(*stored);
  // It may be left from an earlier group or stream, and then says nothing about this frame.
  const bool applies = checkpoint.incarnation() == incarnation_ &&
                       checkpoint.frame_unix_nanos() == unix_nanos(frame.time);
  return applies ? checkpoint : records::Checkpoint();
}

void Checkpoints::save(const jetstream::Api& api, const jetstream::MessageId& frame,
                       const records::Checkpoint& checkpoint) const {
  client_->records(api).put(subject_of(frame), encode(frame, checkpoint));
}

void Checkpoints::erase_all(const jetstream::Api& api,
                            const std::function<void()>& store_again) const {
  const Layout& layout = client_->layout();
  const std::uint64_t last = api.stream(layout.state_stream).last;
  store_again();
  if (last > 0)
    api.discard_matching(layout.state_stream, last,
                         layout.state_subject("position", consumer_ + ".*"));
}

void Checkpoints::post(const jetstream::MessageId& frame,
                       const records::Checkpoint& checkpoint) const {
  client_->connection().publish({subject_of(frame), encode(frame, checkpoint)});
}

std::string Checkpoints::subject_of(const jetstream::MessageId& frame) const {
  return client_->layout().state_subject("position",
                                         fmt::format("{}.{}", consumer_, frame.sequence));
}

std::string Checkpoints::encode(const jetstream::MessageId& frame,
                                records::Checkpoint checkpoint) const {
  checkpoint.set_incarnation(incarnation_);
  checkpoint.set_frame_unix_nanos(unix_nanos(frame.time));
  return encode_record(std::move(checkpoint));
}

void sweep_checkpoints(NamespaceClient& client, const jetstream::Api& api,
                       std::uint64_t first_sequence) {
  const jetstream::Records records = client.records(api);
  for (const auto& stored : records.list(client.layout().state_subject("position", "*.*"))) {
    if (frame_of(stored.subject) < first_sequence) records.erase(stored);
  }
}

}  // namespace busway::nats
