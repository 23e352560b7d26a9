// The routes that replay part of the log to a subscription, or send it a test event.

#include "service/api/event_reader.h"
#include "service/api/routes.h"
#include "service/config/subscription_filter.h"
#include "service/jobs/job_ownership.h"
#include "service/jobs/log_retention.h"
#include "service/webhooks/redrive_and_purge.h"

namespace busway::service {
namespace {

constexpr int most_replays = 100;

void drop_finished_replays(Webhook& webhook, const stored::Progress& progress) {
  const auto unfinished = static_cast<int>(backlog_ranges(webhook, progress).size() - 1);
  webhook.mutable_replays()->DeleteSubrange(0, webhook.replays_size() - unfinished);
}

http::Response replay_subscription(const Call& call, ConfigCache& config, TenantLogs& logs,
                                   KeyValueStore& progress_store) {
  const std::string& id = subscription_to_change(call, call.path[0]).id();
  const Fields fields(call.request.body, {"from_seq", "to_seq"});
  fields.require("from_seq");
  const std::uint64_t asked = *fields.number("from_seq", 0, max_seq);
  const std::uint64_t until = fields.number("to_seq", asked, UINT64_MAX).value_or(max_seq);
  const LogStats log = logs.of(call.tenant())->refresh();
  // Retention stores how far it is about to trim.
  const auto first_kept = [&] {
    return std::max(log.first, progress_of(progress_store, call.tenant(), retention_job).next());
  };
  Webhook::Replay replay;
  replay.set_from_seq(std::max(asked, first_kept()));
  replay.set_to_seq(std::min(until, log.last));
  const auto answer = [&] {
    const std::uint64_t first = first_kept();
    json::object range{{"from_seq", std::max(asked, first)}, {"to_seq", replay.to_seq()}};
    if (asked != 0 && asked < first) range["gap"] = gap_json(asked, std::min(first - 1, until) + 1);
    return reply(range);
  };
  if (replay.from_seq() > replay.to_seq()) return answer();
  const stored::Progress progress = progress_of(progress_store, call.tenant(), id);
  change_subscription(config, call.tenant(), id, [&](Webhook& webhook) {
    drop_finished_replays(webhook, progress);
    if (webhook.replays_size() >= most_replays)
      throw Refusal(429, ErrorCode::full, fmt::format("{} replays are unfinished", most_replays));
    webhook.set_last_replay(webhook.last_replay() + 1);
    replay.set_number(webhook.last_replay());
    *webhook.add_replays() = replay;
  });
  // A trim that began before the replay was stored has not kept its events.
  return answer();
}

http::Response test_subscription(const Call& call, Sender& sender) {
  const Webhook& webhook = subscription_to_change(call, call.path[0]);
  if (is_pulled(webhook)) refuse("a pull subscription has no endpoint to send a test event to");
  const Secrets& secrets = *call.tenant().secrets.at(webhook.id());
  if (!secrets.signing) fail(ErrorCode::unavailable, "no master key of this node opens the secret");
  const Event event({.type = "eventing.test", .tenant = call.tenant().name, .source = "busway"},
                    Json{fmt::format(R"({{"subscription":"{}"}})", webhook.id())});
  const AttemptResult outcome =
      sender.send_one(make_signed_request(call.tenant(), webhook, Entry(event, 0, now_millis()), 0),
                      call.tenant().id);
  return reply(json::object{{"delivered", outcome.succeeded()},
                            {"status", outcome.succeeded() ? "delivered" : "failed"},
                            {"last_status", outcome.status},
                            {"error", outcome.error},
                            {"event_id", event.id()},
                            {"duration_ms", outcome.took.count() / 1000}});
}

}  // namespace

std::vector<Route> replay_and_test_routes(ConfigCache& config, TenantLogs& logs,
                                          KeyValueStore& progress_store, Sender& sender) {
  using enum Access;
  return {
      {"POST", "/v1/m/eventing/subscriptions/{id}/replay", admin,
       handler(replay_subscription, config, logs, progress_store), "Deliver part of the log again",
       "Replay", "Replay"},
      {"POST", "/v1/m/eventing/subscriptions/{id}/test", editor, handler(test_subscription, sender),
       "Send one signed test event", "", "TestOutcome"},
  };
}

}  // namespace busway::service
