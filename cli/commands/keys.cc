#include <fmt/format.h>

#include "cli/commands/service_commands.h"
#include "cli/common/usage_error.h"

namespace busway::cli {

void list_keys(const ActionArguments& arguments) {
  print_resources(arguments.target.service_client().keys(), arguments.output,
                  {"ID", "TENANT", "ROLE", "NAME", "CHANNELS"}, [](const client::Key& key) {
                    return Row{key.id, key.tenant,
                               key.subscription.empty() ? key.role : "pulls " + key.subscription,
                               key.name, cell(key.channels)};
                  });
}

void create_key(const ActionArguments& arguments) {
  if (!arguments.key.role && !arguments.key.subscription)
    throw UsageError("--role is required, unless --subscription is given");
  const client::Key key = arguments.target.service_client().create_key(arguments.key);
  if (!arguments.output.json)
    fmt::print(stderr, "made the key {}, which is shown only now\n", key.id);
  write_out((arguments.output.json ? key.json : key.key) + '\n');
}

void delete_key(const ActionArguments& arguments) {
  arguments.target.service_client().delete_key(arguments.id);
}

void reseal(const ActionArguments& arguments) {
  print_resource(arguments.target.service_client().reseal(), arguments.output);
}

}  // namespace busway::cli
