#include "service/webhooks/redrive_and_purge.h"

#include "service/config/subscription_filter.h"
#include "service/webhooks/delivery_record.h"
#include "service/webhooks/retry_schedule.h"

namespace busway::service {
namespace {

constexpr PageSize records_per_page{500, mebibyte};

std::vector<std::uint64_t> positions_of(const std::vector<DeliveryRecord>& records) {
  std::vector<std::uint64_t> positions(records.size());
  std::ranges::transform(records, positions.begin(), &DeliveryRecord::position);
  return positions;
}

std::uint64_t count_of(EventLog& event_log, const DeliveryRecordSelection& selection) {
  return std::min(selection.limit, event_log.store().count_deliveries()[selection.subscription].at(
                                       static_cast<std::size_t>(selection.state)));
}

// This is a binary search, since the store reads only forwards. Returns 0 if there is no record.
std::uint64_t last_position(EventLog& event_log, const DeliveryRecordSelection& selection) {
  std::uint64_t last = 0;
  for (std::uint64_t step = std::uint64_t{1} << 40U; step > 0; step /= 2) {
    const std::vector<DeliveryRecord> next = event_log.store().deliveries(
        {selection.subscription, selection.state, last + step - 1}, {.items = 1});
    if (!next.empty()) last = next[0].position;
  }
  return last;
}

// Visits only as many records as there were at the start, since a redriven delivery can be dead
// again before the end.
template <class Function>
std::uint64_t for_each_page(EventLog& event_log, const DeliveryRecordSelection& selection,
                            Function visit) {
  const std::uint64_t at_first = count_of(event_log, selection);
  std::uint64_t count = 0;
  for (DeliveryRecordQuery query{selection.subscription, selection.state}; count < at_first;) {
    std::vector<DeliveryRecord> page = event_log.store().deliveries(
        query, {std::min(records_per_page.items, at_first - count), records_per_page.bytes});
    std::erase_if(
        page, [&](const DeliveryRecord& record) { return record.position > selection.through; });
    if (page.empty()) break;
    visit(page);
    count += page.size();
    query.after = page.back().position;
  }
  event_log.refresh();
  return count;
}

std::vector<DeliveryRecord> records_of(EventLog& event_log, const DeliveryId& id,
                                       std::span<const DeliveryState> states) {
  std::vector<DeliveryRecord> found;
  for (const DeliveryState state : states) {
    for (DeliveryRecordQuery query{id.subscription, state, 0, id.seq};;) {
      std::vector<DeliveryRecord> page = event_log.store().deliveries(query, records_per_page);
      if (page.empty()) break;
      query.after = page.back().position;
      for (DeliveryRecord& record : page) {
        if (decode<stored::DeliveryRecord>(record.data).delivery().replay() == id.replay)
          found.push_back(std::move(record));
      }
    }
  }
  return found;
}

DeliveryRecord requeued(const Entry& entry, std::uint32_t replay) {
  stored::Delivery delivery;
  delivery.set_replay(replay);
  delivery.set_next_attempt(now_millis());
  return make_delivery_record(DeliveryState::queued, std::move(delivery), entry);
}

DeliveryRecord requeued(const DeliveryRecord& record) {
  auto before = decode<stored::DeliveryRecord>(record.data);
  return requeued(Entry(record.seq, std::move(*before.mutable_entry())),
                  before.delivery().replay());
}

void announce_requeue(ConfigCache& config, const Tenant& tenant, const std::string& subscription) {
  change_subscription(config, tenant, subscription,
                      [](Webhook& webhook) { webhook.set_requeues(webhook.requeues() + 1); });
}

// A delivery without a record has succeeded, if the subscription has got past its event.
EntryPtr delivered_entry(EventLog& event_log, const Tenant& tenant, const Webhook& webhook,
                         const DeliveryId& id) {
  event_log.refresh();
  const EventLog::Page page = event_log.read(id.seq, {.items = 1});
  if (page.from != id.seq)
    fail(ErrorCode::not_found, "Seq {} is no longer kept; the log begins at {}", id.seq, page.from);
  const bool was_in_backlog =
      id.replay == 0 ? id.seq >= webhook.first_seq() : id.replay <= webhook.last_replay();
  if (page.entries.empty() || !was_in_backlog ||
      !matches_filter(tenant, webhook,
                      id.replay == 0 ? filter_at(webhook, id.seq) : current_filter(webhook),
                      {page.entries[0]->event().type(), page.entries[0]->event().source()})) {
    fail(ErrorCode::not_found, "there is no delivery {}", id.to_string());
  }
  return page.entries[0];
}

}  // namespace

DeliveryRecordSelection pin_to_present(EventLog& event_log, DeliveryRecordSelection selection) {
  // In this order, a record that arrives in between may be counted, but is never selected without
  // being counted.
  selection.through = last_position(event_log, selection);
  selection.limit = count_of(event_log, selection);
  return selection;
}

std::uint64_t redrive(ConfigCache& config, EventLog& event_log, const Tenant& tenant,
                      const DeliveryRecordSelection& selection) {
  const std::uint64_t count =
      for_each_page(event_log, selection, [&](const std::vector<DeliveryRecord>& page) {
        std::vector<DeliveryRecord> queued(page.size());
        std::ranges::transform(page, queued.begin(),
                               [](const DeliveryRecord& record) { return requeued(record); });
        event_log.update_deliveries(selection.subscription, queued, positions_of(page));
      });
  if (count > 0) announce_requeue(config, tenant, selection.subscription);
  return count;
}

stored::Delivery redeliver(ConfigCache& config, EventLog& event_log, const Tenant& tenant,
                           const Webhook& webhook, const DeliveryId& id) {
  const std::vector<DeliveryRecord> before = records_of(event_log, id, all_delivery_states);
  const DeliveryRecord queued =
      before.empty() ? requeued(*delivered_entry(event_log, tenant, webhook, id), id.replay)
                     : requeued(before[0]);
  event_log.update_deliveries(id.subscription, {&queued, 1}, positions_of(before));
  announce_requeue(config, tenant, id.subscription);
  return decode<stored::DeliveryRecord>(queued.data).delivery();
}

void requeue_dead_letter(EventLog& event_log, const DeliveryId& id) {
  const std::vector<DeliveryRecord> dead =
      records_of(event_log, id, std::array{DeliveryState::dead});
  if (dead.empty()) return;
  auto content = decode<stored::DeliveryRecord>(dead[0].data);
  requeue_after_outage(*content.mutable_delivery());
  const DeliveryRecord queued{DeliveryState::queued, id.seq, encode_record(std::move(content))};
  event_log.update_deliveries(id.subscription, {&queued, 1}, positions_of(dead));
}

std::uint64_t purge(EventLog& event_log, const DeliveryRecordSelection& selection) {
  return for_each_page(event_log, selection, [&](const std::vector<DeliveryRecord>& page) {
    event_log.update_deliveries(selection.subscription, {}, positions_of(page));
  });
}

std::uint64_t purge_one(EventLog& event_log, const DeliveryId& id) {
  const std::vector<DeliveryRecord> records =
      records_of(event_log, id, std::array{DeliveryState::dead, DeliveryState::denied});
  event_log.update_deliveries(id.subscription, {}, positions_of(records));
  return records.size();
}

void erase_subscription_data(EventLog& event_log, KeyValueStore& progress_store,
                             const Tenant& tenant, const std::string& subscription) {
  for (const DeliveryState state : all_delivery_states) purge(event_log, {subscription, state});
  if (tenant.overflow) event_log.overflow().erase_gaps(subscription);
  if (const Record record = progress_store.get(tenant.key_of_job(subscription));
      record.revision != 0)
    progress_store.purge(record);
}

}  // namespace busway::service
