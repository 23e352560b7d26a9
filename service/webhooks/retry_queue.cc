#include "service/webhooks/retry_queue.h"

namespace busway::service {

void RetryQueue::look() {
  if (Clock::now() < next_look_) return;
  const std::vector<DeliveryRecord> page = store_.deliveries(query_, {});
  for (const DeliveryRecord& letter : page) {
    waiting_.push({decode<stored::DeliveryRecord>(letter.data).delivery().next_attempt(),
                   letter.position, letter.data.size()});
    query_.after = letter.position;
  }
  // Whoever queues letters says so afterwards, unless it dies first.
  if (page.empty()) next_look_ = deadline_after(1min);
}

std::vector<PendingDelivery> RetryQueue::take_due(PageSize size) {
  std::vector<Waiting> due;
  std::vector<std::uint64_t> positions;
  const Millis now = now_millis();
  for (std::size_t bytes = 0; !waiting_.empty() && waiting_.top().due <= now &&
                              due.size() < size.items && bytes < size.bytes;
       waiting_.pop()) {
    bytes += due.emplace_back(waiting_.top()).bytes;
    positions.push_back(due.back().position);
  }
  std::vector<PendingDelivery> pending_deliveries;
  if (due.empty()) return pending_deliveries;
  try {
    for (const DeliveryRecord& letter : store_.deliveries_at(positions)) {
      auto content = decode<stored::DeliveryRecord>(letter.data);
      pending_deliveries.push_back(
          {std::make_shared<Entry>(letter.seq, std::move(*content.mutable_entry())),
           content.delivery(), letter.position});
    }
  } catch (const Error&) {
    for (const Waiting& again : due) waiting_.push(again);
    throw;
  }
  return pending_deliveries;
}

Deadline RetryQueue::next_due() const {
  return waiting_.empty() ? Deadline::max() : deadline_of(waiting_.top().due);
}

}  // namespace busway::service
