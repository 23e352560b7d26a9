#include "service/webhooks/delivery_record.h"

namespace busway::service {

void PendingDelivery::convert_payload(const Tenant& tenant) {
  const std::optional<Event> event = tenant.with_json_payload(entry->event());
  if (!event) return;
  const auto with_json = std::make_shared<Entry>(*event, 0, entry->logged());
  with_json->seq = entry->seq;
  converted = with_json;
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
