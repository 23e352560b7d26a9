#include "service/webhooks/delivery_records.h"

#include "service/webhooks/filter.h"

namespace busway::service {
namespace {

constexpr PageSize letters_at_once{500, mebibyte};

std::vector<std::uint64_t> positions_of(const std::vector<DeliveryRecord>& letters) {
  std::vector<std::uint64_t> positions(letters.size());
  std::ranges::transform(letters, positions.begin(), &DeliveryRecord::position);
  return positions;
}

std::uint64_t count_of(EventLog& event_log, const DeliveryRecordSelection& choice) {
  return std::min(choice.limit, event_log.store().count_deliveries()[choice.subscription].at(
                                    static_cast<std::size_t>(choice.state)));
}

// A binary search, since the store reads only forwards. Returns 0 for an empty shelf.
std::uint64_t last_position(EventLog& event_log, const DeliveryRecordSelection& choice) {
  std::uint64_t last = 0;
  for (std::uint64_t step = std::uint64_t{1} << 40U; step > 0; step /= 2) {
    const std::vector<DeliveryRecord> next = event_log.store().deliveries(
        {choice.subscription, choice.state, last + step - 1}, {.items = 1});
    if (!next.empty()) last = next[0].position;
  }
  return last;
}

// Only so many as were there at first, since a redriven letter can be back before the end.
template <class Function>
std::uint64_t for_each_page(EventLog& event_log, const DeliveryRecordSelection& choice,
                            Function visit) {
  const std::uint64_t at_first = count_of(event_log, choice);
  std::uint64_t count = 0;
  for (DeliveryRecordQuery query{choice.subscription, choice.state}; count < at_first;) {
    std::vector<DeliveryRecord> page = event_log.store().deliveries(
        query, {std::min(letters_at_once.items, at_first - count), letters_at_once.bytes});
    std::erase_if(page,
                  [&](const DeliveryRecord& letter) { return letter.position > choice.through; });
    if (page.empty()) break;
    visit(page);
    count += page.size();
    query.after = page.back().position;
  }
  event_log.refresh();
  return count;
}

std::vector<DeliveryRecord> letters_of(EventLog& event_log, const DeliveryId& id,
                                       std::span<const DeliveryState> shelves) {
  std::vector<DeliveryRecord> found;
  for (const DeliveryState shelf : shelves) {
    for (DeliveryRecordQuery query{id.subscription, shelf, 0, id.seq};;) {
      std::vector<DeliveryRecord> page = event_log.store().deliveries(query, letters_at_once);
      if (page.empty()) break;
      query.after = page.back().position;
      for (DeliveryRecord& letter : page) {
        if (decode<stored::DeliveryRecord>(letter.data).delivery().replay() == id.replay)
          found.push_back(std::move(letter));
      }
    }
  }
  return found;
}

DeliveryRecord afresh(const Entry& entry, std::uint32_t replay) {
  stored::Delivery delivery;
  delivery.set_replay(replay);
  delivery.set_next_attempt(now_millis());
  return make_letter(DeliveryState::queued, std::move(delivery), entry);
}

DeliveryRecord afresh(const DeliveryRecord& letter) {
  auto before = decode<stored::DeliveryRecord>(letter.data);
  return afresh(Entry(letter.seq, std::move(*before.mutable_entry())), before.delivery().replay());
}

void announce_requeue(Core& core, const Tenant& tenant, const std::string& subscription) {
  change_subscription(core, tenant, subscription,
                      [](Webhook& webhook) { webhook.set_requeues(webhook.requeues() + 1); });
}

// A delivery without a letter has succeeded, if the subscription has come past it.
EntryPtr delivered_entry(Core& core, const Tenant& tenant, const Webhook& webhook,
                         const DeliveryId& id) {
  const std::shared_ptr<EventLog> event_log = core.event_log(tenant);
  event_log->refresh();
  const EventLog::Page page = event_log->read(id.seq, {.items = 1});
  if (page.from != id.seq)
    fail(ErrorCode::not_found, "Seq {} is no longer kept; the log begins at {}", id.seq, page.from);
  const bool was_owed =
      id.replay == 0 ? id.seq >= webhook.first_seq() : id.replay <= webhook.last_replay();
  if (page.entries.empty() || !was_owed ||
      !takes(tenant, webhook, id.replay == 0 ? filter_at(webhook, id.seq) : present_filter(webhook),
             {page.entries[0]->event().type(), page.entries[0]->event().source()})) {
    fail(ErrorCode::not_found, "there is no delivery {}", id.to_string());
  }
  return page.entries[0];
}

}  // namespace

void describe_event(stored::Delivery& delivery, const Entry& entry) {
  delivery.set_seq(entry.seq);
  delivery.set_event_id(std::string(entry.event().id()));
  delivery.set_event_type(std::string(entry.event().type()));
}

DeliveryRecord make_letter(DeliveryState shelf, stored::Delivery delivery, const Entry& entry) {
  describe_event(delivery, entry);
  stored::DeliveryRecord letter;
  *letter.mutable_delivery() = std::move(delivery);
  letter.set_entry(std::string(entry.bytes()));
  return {shelf, entry.seq, encode(std::move(letter))};
}

void change_subscription(Core& core, const Tenant& tenant, const std::string& id,
                         const std::function<void(Webhook&)>& change) {
  core.config_cache.rewrite(tenant.key_of("subscription", id), [&](const std::string& present) {
    if (present.empty()) fail(ErrorCode::not_found, "there is no subscription {}", id);
    auto webhook = decode<Webhook>(present);
    change(webhook);
    return encode(std::move(webhook));
  });
}

DeliveryRecordSelection pin_to_present(Core& core, const Tenant& tenant,
                                       DeliveryRecordSelection choice) {
  const std::shared_ptr<EventLog> event_log = core.event_log(tenant);
  // In this order, a letter that arrives in between may be counted, but is never chosen uncounted.
  choice.through = last_position(*event_log, choice);
  choice.limit = count_of(*event_log, choice);
  return choice;
}

std::uint64_t redrive(Core& core, const Tenant& tenant, const DeliveryRecordSelection& choice) {
  const std::shared_ptr<EventLog> event_log = core.event_log(tenant);
  const std::uint64_t count =
      for_each_page(*event_log, choice, [&](const std::vector<DeliveryRecord>& page) {
        std::vector<DeliveryRecord> queued(page.size());
        std::ranges::transform(page, queued.begin(),
                               [](const DeliveryRecord& letter) { return afresh(letter); });
        event_log->update_deliveries(choice.subscription, queued, positions_of(page));
      });
  if (count > 0) announce_requeue(core, tenant, choice.subscription);
  return count;
}

stored::Delivery redeliver(Core& core, const Tenant& tenant, const Webhook& webhook,
                           const DeliveryId& id) {
  const std::shared_ptr<EventLog> event_log = core.event_log(tenant);
  const std::vector<DeliveryRecord> before = letters_of(*event_log, id, all_delivery_states);
  const DeliveryRecord queued = before.empty()
                                    ? afresh(*delivered_entry(core, tenant, webhook, id), id.replay)
                                    : afresh(before[0]);
  event_log->update_deliveries(id.subscription, {&queued, 1}, positions_of(before));
  announce_requeue(core, tenant, id.subscription);
  return decode<stored::DeliveryRecord>(queued.data).delivery();
}

std::uint64_t purge(Core& core, const Tenant& tenant, const DeliveryRecordSelection& choice) {
  const std::shared_ptr<EventLog> event_log = core.event_log(tenant);
  return for_each_page(*event_log, choice, [&](const std::vector<DeliveryRecord>& page) {
    event_log->update_deliveries(choice.subscription, {}, positions_of(page));
  });
}

std::uint64_t purge_one(Core& core, const Tenant& tenant, const DeliveryId& id) {
  const std::shared_ptr<EventLog> event_log = core.event_log(tenant);
  const std::vector<DeliveryRecord> letters =
      letters_of(*event_log, id, std::array{DeliveryState::dead, DeliveryState::denied});
  event_log->update_deliveries(id.subscription, {}, positions_of(letters));
  return letters.size();
}

void erase_remains(Core& core, const Tenant& tenant, const std::string& subscription) {
  for (const DeliveryState shelf : all_delivery_states) purge(core, tenant, {subscription, shelf});
  KeyValueStore& progress = core.store->progress();
  if (const Record record = progress.get(tenant.key_of_job(subscription)); record.revision != 0)
    progress.purge(record);
}

}  // namespace busway::service
