#include <fmt/format.h>

#include "base/text.h"
#include "cli/commands/service_commands.h"

namespace busway::cli {

void list_tenants(const ActionArguments& arguments) {
  print_resources(
      arguments.target.service_client().tenants(), arguments.output, {"NAME", "CREATED_AT"},
      [](const client::Tenant& tenant) { return Row{tenant.name, cell(tenant.created_at)}; });
}

void create_tenant(const ActionArguments& arguments) {
  print_resource(arguments.target.service_client().create_tenant(arguments.id), arguments.output);
}

void delete_tenant(const ActionArguments& arguments) {
  client::ServiceClient service = arguments.target.service_client();
  if (!arguments.output.yes) {
    service.set_tenant(arguments.id);
    const client::TenantStatus tenant = service.status().own;
    confirm(fmt::format("Erase {}, with {} and {}, for good?", quote(arguments.id),
                        counted(tenant.log.last_seq + 1 - tenant.log.first_seq, "event"),
                        counted(tenant.subscriptions.size(), "subscription")));
  }
  service.delete_tenant(arguments.id);
}

}  // namespace busway::cli
