#include <fmt/format.h>

#include "cli/output.h"
#include "cli/remote.h"
#include "cli/service_commands.h"

namespace busway::cli {

void service_status(const Target& target, const StatusArguments& arguments, const Manner& manner) {
  if (arguments.resize || arguments.resize_dead) throw WrongCall("resizing a stream needs --nats");
  const json::value status = Remote(target).call("GET", "/v1/status");
  if (manner.json) {
    print_json(status);
    return;
  }
  const json::value* all =
      target.tenant.empty() ? status.as_object().if_contains("tenants") : nullptr;
  std::vector<std::vector<std::string>> logs{
      {"TENANT", "LAST_SEQ", "USED", "SIZE", "IN/S", "OUT/S", "FAILED/S"}};
  json::array subscriptions;
  for (const json::value& tenant : all == nullptr ? json::array(1, status) : all->as_array()) {
    const auto bytes = [&](const char* name) {
      return human_bytes(tenant.at("log").at(name).to_number<std::uint64_t>());
    };
    const auto rate = [&](const char* name) { return cell(tenant.at("rates").at(name)); };
    logs.push_back({cell(tenant.at("tenant")), cell(tenant.at("log").at("last_seq")),
                    bytes("bytes"), bytes("limit_bytes"), rate("events_per_second"),
                    rate("deliveries_per_second"), rate("failures_per_second")});
    for (const json::value& subscription : tenant.at("subscriptions").as_array()) {
      subscriptions.emplace_back(subscription).as_object()["tenant"] = tenant.at("tenant");
    }
  }
  print_table(logs);
  if (const json::value* withheld = status.as_object().if_contains("withheld")) {
    write_out(fmt::format("\nNot shown, because a policy hides events from this key: {}.\n",
                          counted(withheld->as_array().size(), "subscription")));
  } else {
    write_out(subscriptions.empty() ? "\nNo subscriptions.\n" : "\n");
  }
  if (!subscriptions.empty()) {
    print_items(subscriptions,
                {"tenant", "id", "name", "enabled", "backlog", "oldest_age_seconds", "dead",
                 "denied", "last_error_at", "last_error"},
                manner);
  }
  const json::value* bus = status.as_object().if_contains("bus");
  if (bus == nullptr || bus->at("streams").as_array().empty()) return;
  write_out("\n");
  print_items(bus->at("subscribers").as_array(), {"name", "backlog", "oldest", "channels"}, manner);
  write_out(
      fmt::format("\n{} on the bus\n",
                  counted(bus->at("dead_letters").to_number<std::uint64_t>(), "dead letter")));
}

}  // namespace busway::cli
