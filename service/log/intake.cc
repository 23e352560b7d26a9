#include "service/log/intake.h"

#include "bus/catalog/channel_name.h"
#include "bus/encoding/unique_id.h"
#include "service/config/subscription_filter.h"

namespace busway::service {
namespace {

void refuse_if_owed_to_full_subscription(const Tenant& tenant, const Event& event) {
  if (!tenant.overflow) return;
  for (const std::string& id : tenant.overflow->full()) {
    const Webhook* webhook = find_in(tenant.webhooks, id);
    if (webhook == nullptr || webhook->skips_when_full() ||
        !would_receive(tenant, *webhook, current_filter(*webhook), {event.type(), event.source()}))
      continue;
    throw Refusal(
        507, ErrorCode::full,
        fmt::format(
            "the subscription {} would be owed this event, and its backlog has "
            "used its share of the overflow; let it catch up, set its when_full "
            "to skip, delete it, or raise --overflow-factor and give the store space for that",
            webhook->name().empty() ? id : fmt::format("{} ({})", quote(webhook->name()), id)));
  }
}

}  // namespace

bool is_durable_for(const Tenant& tenant, std::string_view type) {
  const TypeRules* rules = find_in(tenant.types, type);
  return is_durable(type) || (rules != nullptr && rules->record.durable());
}

NewEntry EventIntake::make_entry(const Tenant& tenant, const Event& event, unsigned flags,
                                 Millis now) {
  if (const TypeRules* rules = find_in(tenant.types, event.type())) {
    rules->registry.check(event);
    const auto is_its = [&](const stored::Type::Version& version) {
      return version.version() == event.version();
    };
    if (std::ranges::none_of(rules->record.versions(), is_its)) ++counters_.unregistered_versions;
  }
  refuse_if_owed_to_full_subscription(tenant, event);
  const Origin origin = event.origin();
  if (origin == Origin::cloudevent_without_time) flags |= Entry::time_filled;
  if (is_durable_for(tenant, event.type())) {
    if ((flags & Entry::captured) != 0) refuse_as_durable(event.type());
    flags |= Entry::durable;
  } else {
    if ((flags & Entry::captured) == 0) backpressure_.refuse_if_blocked(event);
    if (origin != Origin::envelope)
      return std::make_shared<Entry>(with_unique_id(event), flags, now);
  }
  return std::make_shared<Entry>(event, flags, now);
}

void EventIntake::submit(const Tenant& tenant, std::vector<NewEntry> entries,
                         std::function<void(const std::exception_ptr&, Receipts)> done) {
  if (entries.empty()) {
    done(nullptr, {});
    return;
  }
  logs_.of(tenant)->append(std::move(entries), [&counters = counters_, done = std::move(done)](
                                                   const std::exception_ptr& failure,
                                                   std::span<const NewEntry> given,
                                                   std::span<const AppendResult> results) {
    Receipts receipts;
    receipts.reserve(results.size());
    for (std::size_t i = 0; i < results.size(); ++i) {
      receipts.push_back({std::string(given[i]->event().id()), results[i].seq, results[i].status});
      ++counters.received.at(static_cast<std::size_t>(results[i].status));
    }
    done(failure, std::move(receipts));
  });
}

std::future<Receipts> EventIntake::submit(const Tenant& tenant, std::vector<NewEntry> entries) {
  const auto promise = std::make_shared<std::promise<Receipts>>();
  std::future<Receipts> receipts = promise->get_future();
  submit(tenant, std::move(entries), [promise](const std::exception_ptr& failure, Receipts given) {
    if (failure) {
      promise->set_exception(failure);
    } else {
      promise->set_value(std::move(given));
    }
  });
  return receipts;
}

}  // namespace busway::service
