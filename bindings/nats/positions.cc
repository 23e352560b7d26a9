#include "bindings/nats/positions.h"

#include <bit>

#include "bindings/nats/record_codec.h"

namespace busway::nats {

bool is_settled(const records::Position& position, std::size_t event) {
  const std::string& bits = position.settled();
  return event / 8 < bits.size() &&
         (static_cast<unsigned char>(bits[event / 8]) & 1U << event % 8) != 0;
}

void set_settled(records::Position& position, std::size_t event) {
  std::string& bits = *position.mutable_settled();
  bits.resize(std::max(bits.size(), event / 8 + 1));
  bits[event / 8] =
      static_cast<char>(static_cast<unsigned char>(bits[event / 8]) | 1U << event % 8);
}

std::size_t count_settled(const records::Position& position) {
  std::size_t count = 0;
  for (const char bits : position.settled())
    count += std::popcount(static_cast<std::uint8_t>(bits));
  return count;
}

std::optional<records::Position> Positions::load(const jetstream::Api& api,
                                                 const jetstream::Stamp& frame) const {
  const auto stored = place_->records(api).get(subject_of(frame));
  if (!stored) return {};
  auto position = decode_record<records::Position>(*stored);
  // It may be left from an earlier name or stream, and then says nothing about this frame.
  const bool applies = position.incarnation() == incarnation_ &&
                       position.frame_unix_nanos() == unix_nanos(frame.time);
  return applies ? position : records::Position();
}

void Positions::save(const jetstream::Api& api, const jetstream::Stamp& frame,
                     const records::Position& position) const {
  place_->records(api).put(subject_of(frame), encode(frame, position));
}

void Positions::erase(const jetstream::Api& api, const jetstream::Stamp& frame) const {
  place_->records(api).erase(subject_of(frame));
}

void Positions::post(const jetstream::Stamp& frame, const records::Position& position) const {
  place_->connection().publish({subject_of(frame), encode(frame, position)});
}

std::string Positions::subject_of(const jetstream::Stamp& frame) const {
  return place_->layout().state_subject("position",
                                        fmt::format("{}.{}", consumer_, frame.sequence));
}

std::string Positions::encode(const jetstream::Stamp& frame, records::Position position) const {
  position.set_incarnation(incarnation_);
  position.set_frame_unix_nanos(unix_nanos(frame.time));
  return encode_record(std::move(position));
}

void sweep_positions(Place& place, const jetstream::Api& api, std::uint64_t first_sequence) {
  const jetstream::Records records = place.records(api);
  for (const auto& stored : records.list(place.layout().state_subject("position", "*.*"))) {
    const auto token = std::string_view(stored.subject).substr(stored.subject.rfind('.') + 1);
    if (parse_number<std::uint64_t>(token) < first_sequence) records.erase(stored);
  }
}

}  // namespace busway::nats
