#include "service/webhooks/due_retries.h"

namespace busway::service {

void DueRetries::poll_store(Deadline now) {
  if (now < next_poll_) return;
  const std::vector<DeliveryRecord> page = store_.deliveries(query_, {});
  for (const DeliveryRecord& record : page) {
    auto content = decode<stored::DeliveryRecord>(record.data);
    SubjectPlace place;
    if (order_ != nullptr) {
      const Entry entry(record.seq, std::move(*content.mutable_entry()));
      place = SubjectPlace::of(entry.event(), record.seq, content.delivery().replay());
      order_->note_stored(place);
    }
    waiting_.push({content.delivery().next_attempt(), record.position, record.data.size(), place});
    query_.after = record.position;
  }
  // A node that queues records announces them afterwards. This poll covers one that died in
  // between.
  if (page.empty()) next_poll_ = now + 1min;
  has_read_all_ = has_read_all_ || page.empty();
}

void DueRetries::promote(SubjectPlace place) {
  while (const auto entry = behind_others_.extract(place)) waiting_.push(entry.mapped());
}

std::vector<PendingDelivery> DueRetries::take_due(const Tenant& tenant, PageSize size, Millis now) {
  std::vector<Waiting> due;
  std::vector<std::uint64_t> positions;
  for (std::size_t bytes = 0; !waiting_.empty() && waiting_.top().due <= now &&
                              due.size() < size.items && bytes < size.bytes;
       waiting_.pop()) {
    if (order_ != nullptr && !order_->is_first(waiting_.top().place)) {
      behind_others_.emplace(waiting_.top().place, waiting_.top());
      continue;
    }
    bytes += due.emplace_back(waiting_.top()).bytes;
    positions.push_back(due.back().position);
  }
  std::vector<PendingDelivery> pending_deliveries;
  if (due.empty()) return pending_deliveries;
  try {
    for (const DeliveryRecord& record : store_.deliveries_at(positions)) {
      auto content = decode<stored::DeliveryRecord>(record.data);
      pending_deliveries.push_back(
          {std::make_shared<Entry>(record.seq, std::move(*content.mutable_entry())),
           content.delivery(), record.position});
    }
  } catch (const Error&) {
    for (const Waiting& again : due) waiting_.push(again);
    throw;
  }
  // A converted payload can be much larger than the stored one, so fewer may fit.
  std::size_t bytes = 0;
  auto next = pending_deliveries.begin();
  for (; next != pending_deliveries.end() && bytes < size.bytes; ++next) {
    next->convert_payload(tenant);
    if (next->converted) bytes += next->bytes_in_memory();
  }
  for (const PendingDelivery& left : std::span(next, pending_deliveries.end()))
    waiting_.push(*std::ranges::find(due, left.record_position, &Waiting::position));
  pending_deliveries.erase(next, pending_deliveries.end());
  return pending_deliveries;
}

std::optional<Millis> DueRetries::next_due() const {
  if (waiting_.empty()) return {};
  return waiting_.top().due;
}

}  // namespace busway::service
