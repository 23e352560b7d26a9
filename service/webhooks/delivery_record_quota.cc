#include "service/webhooks/delivery_record_quota.h"

namespace busway::service {
namespace {

// Denied deliveries are not owed, so only enough are kept to show what a policy does.
constexpr std::uint64_t most_denied_records = 1000;
// Any node may remove records, without telling this one.
constexpr auto usage_lifetime = 10s;

}  // namespace

bool DeliveryRecordQuota::try_add(DeliveryState state, std::uint64_t size,
                                  std::size_t subscriptions, LogStats& log) {
  if (Clock::now() >= forget_at_) {
    forget();
    forget_at_ = deadline_after(usage_lifetime);
  }
  const std::uint64_t bytes = log.stored_size(size);
  const std::uint64_t reserved = log.delivery_limit / 4 / subscriptions;
  const bool has_spare = log.delivery_bytes < log.delivery_limit / 4 * 3;
  if (state == DeliveryState::denied) {
    const Usage& denied = usage_of(state, log);
    if (!has_spare || denied.records >= most_denied_records || denied.bytes + bytes > reserved / 2)
      return false;
  } else if (!has_spare && (log.delivery_bytes >= log.delivery_limit ||
                            usage_of(DeliveryState::queued, log).bytes +
                                    usage_of(DeliveryState::dead, log).bytes >=
                                reserved)) {
    return false;
  }
  log.delivery_bytes += bytes;
  if (std::optional<Usage>& usage = usage_.at(static_cast<std::size_t>(state))) {
    ++usage->records;
    usage->bytes += bytes;
  }
  return true;
}

// The store cannot add up sizes, so the size of many records is estimated from the first page.
DeliveryRecordQuota::Usage& DeliveryRecordQuota::usage_of(DeliveryState state,
                                                          const LogStats& log) {
  std::optional<Usage>& usage = usage_.at(static_cast<std::size_t>(state));
  if (usage) return *usage;
  constexpr PageSize sample{100, mebibyte};
  Usage found;
  for (const DeliveryRecord& record :
       event_log_.store().deliveries({subscription_, state}, sample)) {
    ++found.records;
    found.bytes += log.stored_size(record.data.size());
  }
  if (found.records >= sample.items || found.bytes >= sample.bytes) {
    const std::uint64_t records =
        event_log_.store().count_deliveries()[subscription_].at(static_cast<std::size_t>(state));
    found = {records, found.bytes / found.records * records};
  }
  return usage.emplace(found);
}

}  // namespace busway::service
