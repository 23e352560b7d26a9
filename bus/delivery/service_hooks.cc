#include "bus/delivery/service_hooks.h"

#include "bus/delivery/binding.h"

namespace busway {

void add_tenant_dead_letter(Bus& bus, DeadLetter dead_letter, const CallContext& context) {
  Binding* binding = binding_of(bus);
  if (binding == nullptr) {
    bus.add_dead_letter(std::move(dead_letter), time_until(context.deadline), context.stop);
    return;
  }
  DeadLetterQueue& queue = binding->dead_letter_queue();
  const DeadLetter stored = queue.add(std::move(dead_letter), context);
  try {
    queue.tenant_budgets().count(stored);
  } catch (const Error&) {  // NOLINT(*-empty-catch): the tenant's next dead letter tries again
  }
}

std::shared_ptr<const StorageCodec> storage_codec_of(Bus& bus) {
  const Binding* binding = binding_of(bus);
  return binding == nullptr ? std::make_shared<StorageCodec>() : binding->storage_codec();
}

}  // namespace busway
