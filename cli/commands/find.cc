#include <boost/json.hpp>
#include <fmt/format.h>

#include <busway/admin.h>

#include "base/clock.h"
#include "base/text.h"
#include "cli/commands/bus_commands.h"
#include "cli/common/usage_error.h"

namespace busway::cli {
namespace {

/// One event that was found, as JSON and as text for people.
struct Finding {
  std::string json;
  std::string heading;
  std::string envelope;
  std::vector<std::vector<Row>> tables{};
};

// A search that takes long says so each second.
std::function<void(double)> progress_printer() {
  return [next = deadline_after(std::chrono::seconds(1))](double done) mutable {
    if (Clock::now() < next) return;
    next = deadline_after(std::chrono::seconds(1));
    fmt::print(stderr, "searched {:.0f}%\n", 100 * done);
  };
}

Finding describe_on_bus(const FoundEvent& found, const ProtobufTypes* types) {
  constexpr std::array<std::string_view, 5> states{"done", "corrected", "waiting", "parked",
                                                   "dead"};
  const auto readable = types == nullptr ? std::nullopt : types->with_json_payload(found.event);
  const std::string correction =
      found.corrected_for.empty() ? "" : ", as a correction for " + quote(found.corrected_for);
  Finding finding{.json = "",
                  .heading = found.sequence == 0
                                 ? "No longer in the history"
                                 : fmt::format("Sequence {}, stored at {}{}", found.sequence,
                                               found.stored.to_string(), correction),
                  .envelope = readable.value_or(found.event).to_json()};
  std::vector<Row> rows{{"GROUP", "STATE", "ATTEMPTS", "DEAD_LETTER", "LAST_ERROR"}};
  boost::json::array groups;
  for (const GroupOutcome& outcome : found.groups) {
    const std::string state(states.at(std::to_underlying(outcome.state)));
    const auto unless_zero = [](auto number) { return number == 0 ? "" : std::to_string(number); };
    rows.push_back({outcome.group, state, unless_zero(outcome.attempts),
                    unless_zero(outcome.dead_letter), outcome.last_error});
    groups.push_back(boost::json::object{{"group", outcome.group},
                                         {"state", state},
                                         {"attempts", outcome.attempts},
                                         {"dead_letter", outcome.dead_letter},
                                         {"last_error", outcome.last_error}});
  }
  finding.tables.push_back(std::move(rows));
  finding.json =
      fmt::format(R"({{"event":{},"sequence":{},"stored":{},"corrected_for":{},"groups":{}}})",
                  finding.envelope, found.sequence,
                  found.sequence == 0 ? "null" : '"' + found.stored.to_string() + '"',
                  serialize(boost::json::string(found.corrected_for)), serialize(groups));
  return finding;
}

Finding describe_in_service(const client::LoggedEvent& event,
                            const std::vector<client::Delivery>& deliveries) {
  std::vector<Row> outcomes{{"SUBSCRIPTION", "STATUS", "ATTEMPTS", "NEXT_ATTEMPT", "DELIVERY"}};
  std::vector<Row> attempts{{"SUBSCRIPTION", "ATTEMPTED", "DURATION", "HTTP", "ERROR", "REPLY"}};
  for (const client::Delivery& delivery : deliveries) {
    std::string name =
        delivery.subscription_name.empty() ? delivery.subscription : delivery.subscription_name;
    if (delivery.replay != 0) name += fmt::format(" (replay {})", delivery.replay);
    outcomes.push_back({name, delivery.status, std::to_string(delivery.attempts),
                        cell(delivery.next_attempt_at), delivery.id});
    for (const client::Attempt& attempt : delivery.history) {
      attempts.push_back({name, cell(attempt.at), fmt::format("{} ms", attempt.duration_ms),
                          attempt.status == 0 ? "" : std::to_string(attempt.status), attempt.error,
                          attempt.reply});
    }
  }
  return {fmt::format(R"({{"event":{},"deliveries":{}}})", event.json, json_array_of(deliveries)),
          fmt::format("Seq {}", event.seq),
          event.json,
          {std::move(outcomes), std::move(attempts)}};
}

std::vector<Finding> search(const Target& target, const std::string& id) {
  std::vector<Finding> findings;
  if (target.is_service()) {
    client::ServiceClient service = target.service_client();
    for (const client::LoggedEvent& event : service.find_events(id, progress_printer()))
      findings.push_back(describe_in_service(event, service.deliveries_of_event(event.seq)));
    return findings;
  }
  const auto types = target.protobuf_types();
  Admin admin(target.bus_address(), target.bus_options());
  for (const FoundEvent& found : admin.find(id, progress_printer())) {
    if (target.tenant.empty() || target.tenant == found.event.tenant())
      findings.push_back(describe_on_bus(found, types.get()));
  }
  return findings;
}

}  // namespace

void find(const Target& target, const FindArguments& arguments, const OutputOptions& output) {
  if (arguments.id.empty()) throw UsageError("the ID is empty");
  const Envelope cloud_event{
      .id = arguments.id, .type = "any", .source = arguments.source, .origin = Origin::cloudevent};
  const std::vector<Finding> findings =
      search(target, arguments.source.empty() ? arguments.id : Event(cloud_event).unique_id());
  if (findings.empty()) {
    throw std::runtime_error(fmt::format(
        "there is no event {}. It may have been trimmed, {}", quote(arguments.id),
        target.is_service()
            ? "or be another tenant's, or be hidden from this key. For a CloudEvent, add --source"
            : "or have been scheduled and not published"));
  }
  if (output.json) {
    write_out(json_array_of(findings) + '\n');
    return;
  }
  for (const char* separator = ""; const Finding& finding : findings) {
    write_out(fmt::format("{}{}\n{}\n", std::exchange(separator, "\n"), finding.heading,
                          finding.envelope));
    if (finding.tables[0].size() == 1) write_out("\nNo subscriber receives it.\n");
    for (const std::vector<Row>& table : finding.tables) {
      if (table.size() == 1) continue;
      write_out("\n");
      print_table(table);
    }
  }
}

}  // namespace busway::cli
