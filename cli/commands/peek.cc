#include <busway/admin.h>

#include "cli/commands/bus_commands.h"
#include "cli/common/usage_error.h"

namespace busway::cli {

void peek(const Target& target, const PeekArguments& arguments) {
  if (target.nats.empty()) {
    throw UsageError(
        "peek needs a bus, in --nats or --bus; for a subscription of a service, use busway "
        "webhooks "
        "deliveries NAME --status waiting");
  }
  const auto types = target.protobuf_types();
  Admin admin(target.bus_address(), target.bus_options());
  for (const StoredEvent& stored : admin.peek(arguments.group, arguments.count)) {
    const auto readable = types ? types->with_json_payload(stored.event) : std::nullopt;
    write_out(readable.value_or(stored.event).to_json() + '\n');
  }
}

}  // namespace busway::cli
