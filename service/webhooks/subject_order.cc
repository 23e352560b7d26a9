#include "service/webhooks/subject_order.h"

namespace busway::service {
namespace {

constexpr std::size_t most_held_deliveries = 8192;
constexpr std::size_t most_held_bytes = 4 * mebibyte;
constexpr std::size_t most_held_bytes_when_short = mebibyte / 16;

}  // namespace

// A Seq takes 40 bits. Two subjects with the same hash lose only their independence.
SubjectPlace SubjectPlace::of(const Event& event, std::uint64_t seq, std::uint32_t replay) {
  const std::string_view subject = event.subject();
  return {subject.empty() ? 0 : std::hash<std::string_view>()(subject) | 1U,
          seq << 24U | (replay & 0xFFFFFFU)};
}

void SubjectOrder::note_stored(SubjectPlace place) {
  if (place.subject != 0) subjects_[place.subject].unfinished.insert(place.rank);
}

bool SubjectOrder::has(SubjectPlace place) const {
  const auto found = subjects_.find(place.subject);
  return found != subjects_.end() && found->second.unfinished.contains(place.rank);
}

bool SubjectOrder::is_first(SubjectPlace place) const {
  const auto found = subjects_.find(place.subject);
  return found == subjects_.end() || place.rank <= *found->second.unfinished.begin();
}

bool SubjectOrder::is_full(bool is_memory_short) const {
  return held_count_ >= most_held_deliveries ||
         held_bytes_ >= (is_memory_short ? most_held_bytes_when_short : most_held_bytes);
}

void SubjectOrder::add(PendingDelivery pending) {
  const SubjectPlace place = place_of(pending);
  if (place.subject == 0) {
    moves_.ready.push_back(std::move(pending));
    return;
  }
  ++held_count_;
  held_bytes_ += pending.bytes_in_memory();
  Subject& subject = subjects_[place.subject];
  subject.unfinished.insert(place.rank);
  subject.held.emplace(place.rank, std::move(pending));
  review(place.subject);
}

void SubjectOrder::finish(const PendingDelivery& pending) {
  const SubjectPlace place = place_of(pending);
  if (place.subject == 0) return;
  Subject& subject = subjects_.at(place.subject);
  subject.is_out = false;
  if (pending.next_state != DeliveryState::queued && !subject.held.contains(place.rank))
    subject.unfinished.erase(place.rank);
  review(place.subject);
}

PendingDelivery SubjectOrder::release(
    Subject& subject, std::multimap<std::uint64_t, PendingDelivery>::iterator held) {
  --held_count_;
  held_bytes_ -= held->second.bytes_in_memory();
  return std::move(subject.held.extract(held).mapped());
}

void SubjectOrder::review(std::uint64_t hash) {
  Subject& subject = subjects_.at(hash);
  if (subject.is_out) return;
  if (subject.unfinished.empty()) {
    subjects_.erase(hash);
    return;
  }
  const std::uint64_t first = *subject.unfinished.begin();
  moves_.promoted.push_back({hash, first});
  if (subject.held.contains(first)) {
    subject.is_out = true;
    moves_.ready.push_back(release(subject, subject.held.begin()));
    return;
  }
  for (auto held = subject.held.begin(); held != subject.held.end();) {
    const auto current = held++;
    if (current->second.record_position != 0) continue;
    moves_.to_store.emplace_back(release(subject, current)).next_state = DeliveryState::queued;
  }
}

}  // namespace busway::service
