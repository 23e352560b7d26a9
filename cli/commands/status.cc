#include <fmt/format.h>

#include <busway/admin.h>

#include "base/text.h"
#include "cli/backends/status_report.h"
#include "cli/commands/bus_commands.h"
#include "cli/commands/group_table.h"
#include "cli/common/duration.h"
#include "cli/common/usage_error.h"

namespace busway::cli {
namespace {

void change_retention(const Target& target, const StatusArguments& arguments) {
  if (!arguments.resize && !arguments.resize_dead && !arguments.resize_scheduled &&
      !arguments.resize_parked && arguments.history.empty())
    return;
  if (target.is_service()) {
    throw UsageError(arguments.history.empty() ? "resizing a stream needs --nats"
                                               : "--history needs --nats");
  }
  Admin admin(target.bus_address(), target.bus_options());
  if (arguments.resize) admin.resize(*arguments.resize);
  if (arguments.resize_dead) admin.resize(*arguments.resize_dead, Admin::Stream::dead_letters);
  if (arguments.resize_scheduled)
    admin.resize(*arguments.resize_scheduled, Admin::Stream::scheduled);
  if (arguments.resize_parked) admin.resize(*arguments.resize_parked, Admin::Stream::parked);
  if (!arguments.history.empty()) {
    admin.set_history(arguments.history == "unlimited"
                          ? std::nullopt
                          : std::optional(parse_duration("--history", arguments.history)));
  }
}

void change_encoding(const Target& target, const StatusArguments& arguments) {
  if (arguments.compression.empty() && !arguments.encrypt) return;
  if (target.is_service()) throw UsageError("--compression and --encrypt need --nats");
  Admin admin(target.bus_address(), target.bus_options());
  if (!arguments.compression.empty()) admin.set_compression(arguments.compression == "on");
  if (arguments.encrypt) admin.encrypt();
}

void print_logs(const std::vector<client::TenantStatus>& tenants) {
  std::vector<Row> rows{{"TENANT", "LAST_SEQ", "USED", "SIZE", "IN/S", "OUT/S", "FAILED/S"}};
  for (const auto& [tenant, log, rates, subscriptions] : tenants) {
    rows.push_back({tenant, std::to_string(log.last_seq), human_bytes(log.bytes),
                    human_bytes(log.limit_bytes), std::to_string(rates.events_per_second),
                    std::to_string(rates.deliveries_per_second),
                    std::to_string(rates.failures_per_second)});
  }
  print_table(rows);
}

std::string overflow_cell(const client::SubscriptionStatus& subscription) {
  if (subscription.overflow_bytes == 0) return "";
  return fmt::format("{} of {}", human_bytes(subscription.overflow_bytes),
                     human_bytes(subscription.overflow_limit_bytes));
}

void print_subscriptions(const StatusReport& report) {
  std::vector<Row> rows{{"TENANT", "ID", "NAME", "STATE", "BACKLOG", "OLDEST_AGE_SECONDS",
                         "OVERFLOW", "SKIPPED", "DEAD", "DENIED", "LAST_ERROR_AT", "LAST_ERROR"}};
  for (const client::TenantStatus& tenant : report.tenants) {
    for (const client::SubscriptionStatus& each : tenant.subscriptions) {
      rows.push_back({tenant.tenant, each.id, each.name, each.state, std::to_string(each.backlog),
                      std::to_string(each.oldest_age_seconds), overflow_cell(each),
                      std::to_string(each.skipped), std::to_string(each.dead),
                      std::to_string(each.denied), cell(each.last_error_at), each.last_error});
    }
  }
  if (report.withheld_subscriptions > 0) {
    write_out(fmt::format("Not shown, because a policy hides events from this key: {}.\n",
                          counted(report.withheld_subscriptions, "subscription")));
  } else if (rows.size() == 1) {
    write_out("No subscriptions.\n");
  }
  if (rows.size() > 1) print_table(rows);
}

void print_bus(const StatusReport& report) {
  std::vector<Row> rows{{"STREAM", "USED", "SIZE", "MESSAGES", "SEQUENCES", "REPLICAS"}};
  for (const StreamStatus& stream : report.bus.streams) {
    rows.push_back({stream.name, human_bytes(stream.bytes), human_bytes(stream.max_bytes),
                    std::to_string(stream.messages),
                    stream.messages == 0
                        ? "-"
                        : fmt::format("{}-{}", stream.first_sequence, stream.last_sequence),
                    std::to_string(stream.replicas)});
  }
  print_table(rows);
  if (!report.history.empty()) write_out(fmt::format("\nHistory: {}\n", report.history));
  if (report.is_compressed) write_out("Compression: on\n");
  if (!report.encryption_key_id.empty())
    write_out(fmt::format("Encrypted with the key {}\n", printable(report.encryption_key_id)));
  write_out("\n");
  print_groups(report.bus.groups);
  write_out(fmt::format("\n{} on the bus\n", counted(report.bus.dead_letters, "dead letter")));
  if (const std::uint64_t scheduled = scheduled_count(report.bus); scheduled > 0) {
    write_out(fmt::format("{} waiting\n", counted(scheduled, "scheduled event")));
  }
}

}  // namespace

void status(const Target& target, const StatusArguments& arguments, const OutputOptions& output) {
  change_retention(target, arguments);
  change_encoding(target, arguments);
  const StatusReport report = read_status(target);
  if (output.json) {
    write_out(report.json + '\n');
    return;
  }
  const bool has_tenants = !report.tenants.empty();
  if (has_tenants) {
    print_logs(report.tenants);
    write_out("\n");
    print_subscriptions(report);
  }
  if (!report.bus.streams.empty()) {
    if (has_tenants) write_out("\n");
    print_bus(report);
  } else if (!has_tenants) {
    write_out("No bus has opened this namespace yet.\n");
  }
}

}  // namespace busway::cli
