#include "service/webhooks/delivery_record.h"

namespace busway::service {

void PendingDelivery::convert_payload(const Tenant& tenant) {
  const std::optional<Event> event = tenant.with_json_payload(entry->event());
  if (!event) return;
  const auto with_json = std::make_shared<Entry>(*event, 0, entry->logged());
  with_json->seq = entry->seq;
  converted = with_json;
}

stored::Attempt& PendingDelivery::note_attempt(std::chrono::microseconds duration) {
  constexpr std::array outcomes{stored::Attempt::QUEUED, stored::Attempt::DEAD,
                                stored::Attempt::DENIED};
  stored::Attempt& attempt = unrecorded.emplace_back();
  attempt.set_seq(entry->seq);
  attempt.set_replay(delivery.replay());
  attempt.set_at(now_millis() - duration / 1ms);
  attempt.set_micros(duration.count());
  attempt.set_status(delivery.status());
  if (!next_state) return attempt;
  attempt.set_error(delivery.error());
  attempt.set_outcome(outcomes.at(std::to_underlying(*next_state)));
  return attempt;
}

void describe_event(stored::Delivery& delivery, const Entry& entry) {
  delivery.set_seq(entry.seq);
  delivery.set_event_id(std::string(entry.event().id()));
  delivery.set_event_type(std::string(entry.event().type()));
}

DeliveryRecord make_delivery_record(DeliveryState state, stored::Delivery delivery,
                                    const Entry& entry) {
  describe_event(delivery, entry);
  stored::DeliveryRecord record;
  *record.mutable_delivery() = std::move(delivery);
  record.set_entry(std::string(entry.bytes()));
  return {state, entry.seq, encode_record(std::move(record))};
}

}  // namespace busway::service
