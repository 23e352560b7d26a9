#include <fmt/format.h>

#include "base/text.h"
#include "cli/commands/service_commands.h"
#include "cli/common/duration.h"
#include "cli/common/usage_error.h"

namespace busway::cli {
namespace {

// A connection to the service, and the ID of the subscription that the command line names.
struct ChosenSubscription {
  explicit ChosenSubscription(const ActionArguments& arguments)
      : service(arguments.target.service_client()), id(service.find_subscription(arguments.id)) {}

  client::ServiceClient service;
  std::string id;
};

std::optional<std::string> secret_from_environment() {
  std::string secret = environment("BUSWAY_WEBHOOK_SECRET");
  if (secret.empty()) return {};
  return secret;
}

void print_secret(const client::SubscriptionSecret& secret, const OutputOptions& output) {
  if (!output.json)
    fmt::print(stderr, "the secret of the subscription {}, which is shown only now:\n", secret.id);
  write_out((output.json ? secret.json : secret.secret) + '\n');
}

}  // namespace

void list_webhooks(const ActionArguments& arguments) {
  print_resources(arguments.target.service_client().subscriptions(), arguments.output,
                  {"ID", "NAME", "STATE", "ROLE", "ENDPOINT", "EVENT_TYPES"},
                  [](const client::Subscription& each) {
                    return Row{each.id,
                               each.name,
                               each.state,
                               each.role,
                               each.endpoint.empty() ? "(pulled)" : each.endpoint,
                               cell(each.event_types)};
                  });
}

void create_webhook(const ActionArguments& arguments) {
  client::SubscriptionRequest request = arguments.subscription;
  if (arguments.is_pull == request.endpoint.has_value())
    throw UsageError("give either the URL of an endpoint, or --pull and --name");
  client::ServiceClient service = arguments.target.service_client();
  // The service allows a duplicate name, but then no command could find either one by its name.
  if (const std::string name = request.name.value_or("");
      !name.empty() &&
      std::ranges::count(service.subscriptions(), name, &client::Subscription::name) > 0) {
    throw std::runtime_error("a subscription is called " + quote(name) + " already");
  }
  if (arguments.is_pull) {
    const client::SubscriptionSecret created = service.create_subscription(request);
    write_out((arguments.output.json ? created.json : created.id) + '\n');
    return;
  }
  request.secret = secret_from_environment();
  print_secret(service.create_subscription(request), arguments.output);
}

void show_webhook(const ActionArguments& arguments) {
  auto [service, id] = ChosenSubscription(arguments);
  print_resource(service.subscription(id), arguments.output);
}

void update_webhook(const ActionArguments& arguments) {
  auto [service, id] = ChosenSubscription(arguments);
  client::SubscriptionRequest request = arguments.subscription;
  // Another signing scheme may need a secret of another form.
  if (request.signing) request.secret = secret_from_environment();
  print_resource(service.update_subscription(id, request), arguments.output);
}

void delete_webhook(const ActionArguments& arguments) {
  auto [service, id] = ChosenSubscription(arguments);
  if (!arguments.output.yes) {
    const client::ServiceStatus status = service.status();
    for (const client::SubscriptionStatus& each : status.own.subscriptions) {
      if (each.id != id) continue;
      confirm(fmt::format("Delete {}, with a backlog of {} and {}?", quote(arguments.id),
                          counted(each.backlog, "event"),
                          counted(each.dead + each.denied, "dead letter")));
    }
  }
  service.delete_subscription(id);
}

void rotate_webhook(const ActionArguments& arguments) {
  const auto keep_old =
      parse_duration("--keep-old", arguments.keep_old.empty() ? "0s" : arguments.keep_old);
  auto [service, id] = ChosenSubscription(arguments);
  print_secret(service.rotate_secret(id, secret_from_environment(), keep_old), arguments.output);
}

void test_webhook(const ActionArguments& arguments) {
  auto [service, id] = ChosenSubscription(arguments);
  const client::TestResult result = service.test_subscription(id);
  print_resource(result, arguments.output);
  if (!result.delivered)
    throw std::runtime_error("the test event was not delivered: " + result.error);
}

void replay_webhook(const ActionArguments& arguments) {
  auto [service, id] = ChosenSubscription(arguments);
  const client::ReplayRange range = service.replay(id, arguments.replay);
  if (range.from_seq > range.to_seq)
    throw std::runtime_error("the log has nothing in that range; busway status shows its last Seq");
  print_resource(range, arguments.output);
}

void list_deliveries(const ActionArguments& arguments) {
  auto [service, id] = ChosenSubscription(arguments);
  print_resources(service.deliveries(id, arguments.delivery_status), arguments.output,
                  {"ID", "EVENT_SEQ", "EVENT_TYPE", "EVENT_ID", "STATUS", "ATTEMPTS",
                   "NEXT_ATTEMPT_AT", "LAST_ERROR"},
                  [](const client::Delivery& each) {
                    return Row{each.id,
                               std::to_string(each.event_seq),
                               each.event_type,
                               each.event_id,
                               each.status,
                               std::to_string(each.attempts),
                               cell(each.next_attempt_at),
                               each.last_error};
                  });
}

void list_gaps(const ActionArguments& arguments) {
  auto [service, id] = ChosenSubscription(arguments);
  print_resources(service.gaps(id), arguments.output, {"FROM_SEQ", "TO_SEQ", "EVENTS"},
                  [](const client::SkippedRange& each) {
                    return Row{std::to_string(each.from_seq), std::to_string(each.to_seq),
                               std::to_string(each.events)};
                  });
}

void redeliver(const ActionArguments& arguments) {
  print_resource(arguments.target.service_client().redeliver(arguments.id), arguments.output);
}

}  // namespace busway::cli
