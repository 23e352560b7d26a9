#include "bus/delivery/service_hooks.h"

#include "base/fail.h"
#include "bus/delivery/binding.h"

namespace busway {

void add_tenant_dead_letter(Bus& bus, DeadLetter dead_letter, bool is_tenant_known,
                            const CallContext& context) {
  Binding* binding = binding_of(bus);
  if (binding == nullptr) {
    bus.add_dead_letter(std::move(dead_letter), time_until(context.deadline), context.stop);
    return;
  }
  DeadLetterQueue& queue = binding->dead_letter_queue();
  TenantBudgets& budgets = queue.tenant_budgets();
  if (!is_tenant_known && !budgets.has_space_for_unknown())
    fail(ErrorCode::full, "their dead letters have used their share; redrive or purge some");
  const DeadLetter stored = queue.add(std::move(dead_letter), context);
  try {
    is_tenant_known ? budgets.count(stored) : budgets.count_unknown(stored);
  } catch (const Error&) {  // NOLINT(*-empty-catch): the tenant's next dead letter tries again
  }
}

std::shared_ptr<const StorageCodec> storage_codec_of(Bus& bus) {
  const Binding* binding = binding_of(bus);
  return binding == nullptr ? std::make_shared<StorageCodec>() : binding->storage_codec();
}

void keep_logged_events_in(Bus& bus, const std::string& folder) {
  if (Binding* binding = binding_of(bus)) binding->keep_logged_events_in(folder);
}

}  // namespace busway
