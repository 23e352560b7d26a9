#include "bus/delivery/tenant_budgets.h"

#include <fmt/format.h>

#include "base/pattern.h"
#include "base/text.h"
#include "bus/event/event_access.h"

namespace busway {
namespace {

constexpr std::uint64_t tenant_shares = 16;
constexpr std::uint64_t bytes_around_dead_letter = 256;
// With more channels than this, all of the tenant's are refused.
constexpr std::size_t most_listed_channels = 32;

void add_channel(std::vector<std::string>& channels, std::string_view channel) {
  if (matches_any(channels, channel)) return;
  channels.emplace_back(channel);
  if (channels.size() > most_listed_channels) channels = {">"};
}

}  // namespace

void TenantBudgets::add_to(Usage& usage, const DeadLetter& dead_letter, std::uint64_t shares) {
  if (usage.bytes == 0) usage = {store_.budget() / shares, 0, dead_letter.id};
  usage.bytes += (dead_letter.event ? dead_letter.event->protobuf().size() : 0) +
                 dead_letter.reason.size() + bytes_around_dead_letter;
}

void TenantBudgets::count_unknown(const DeadLetter& dead_letter) {
  const MutexLock lock(usage_mutex_);
  add_to(unknown_usage_, dead_letter, 2);
}

bool TenantBudgets::has_space_for_unknown() {
  const MutexLock lock(usage_mutex_);
  if (unknown_usage_.bytes <= unknown_usage_.budget) return true;
  if (store_.contains(unknown_usage_.first_dead_letter)) return false;
  unknown_usage_ = {};
  return true;
}

void TenantBudgets::count(const DeadLetter& dead_letter) {
  if (!dead_letter.event) return;
  const Event& event = *dead_letter.event;
  const std::string tenant(event.tenant());
  const MutexLock lock(usage_mutex_);
  std::optional<TenantRefusal> refusal = refusal_for(tenant);
  // If a redrive fails again, the refusal goes on, with a dead letter of that redrive.
  if (refusal) {
    const bool was_redriven = !store_.contains(refusal->dead_letter);
    if (!was_redriven && matches_any(refusal->channels, event.type())) return;
    if (was_redriven) refusal->dead_letter = dead_letter.id;
    add_channel(refusal->channels, event.type());
    change(tenant, refusal);
    return;
  }
  Usage& usage = usage_[tenant];
  add_to(usage, dead_letter, tenant_shares);
  add_channel(usage.channels, event.type());
  if (usage.bytes < usage.budget) return;
  // If the first dead letter is gone, an operator has made space since, and counting starts again.
  if (store_.contains(usage.first_dead_letter))
    change(tenant, TenantRefusal{dead_letter.id, dead_letter.subscriber, usage.channels});
  usage_.erase(tenant);
}

void TenantBudgets::adopt(TenantRefusals refusals) {
  const WriterLock lock(mutex_);
  refusals_ = std::move(refusals);
  has_refusals_ = !refusals_.empty();
}

std::optional<TenantRefusal> TenantBudgets::refusal_for(std::string_view tenant) {
  const ReaderLock lock(mutex_);
  const auto found = refusals_.find(tenant);
  return found == refusals_.end() ? std::nullopt : std::optional(found->second);
}

void TenantBudgets::change(const std::string& tenant, const std::optional<TenantRefusal>& refusal) {
  store_.share_refusal(tenant, refusal);
  const WriterLock lock(mutex_);
  refusals_.erase(tenant);
  if (refusal) refusals_.emplace(tenant, *refusal);
  has_refusals_ = !refusals_.empty();
}

std::optional<std::string> TenantBudgets::find_refusal(const Event& event) {
  const std::optional<TenantRefusal> refusal = refusal_for(event.tenant());
  // An event that comes from the service's log is not captured again.
  if (!refusal || !matches_any(refusal->channels, event.type()) || EventAccess::is_logged(event))
    return {};
  try {
    if (!store_.contains(refusal->dead_letter)) {
      change(std::string(event.tenant()), std::nullopt);
      return {};
    }
  } catch (const Error&) {  // NOLINT(*-empty-catch): the refusal stands until the store answers
  }
  return fmt::format(
      "the tenant {} has used its share of the dead letters of {}; remove the cause that busway "
      "dlq shows, and then redrive or purge them",
      quote(event.tenant()), quote(refusal->subscriber));
}

}  // namespace busway
