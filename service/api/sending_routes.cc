// Sending to a subscription on request.

#include "service/api/event_reader.h"
#include "service/api/routes.h"
#include "service/jobs/job.h"
#include "service/webhooks/delivery_records.h"
#include "service/webhooks/filter.h"

namespace busway::service {
namespace {

constexpr int most_replays = 100;

void drop_finished_replays(Webhook& webhook, const stored::Progress& progress) {
  const auto unfinished = static_cast<int>(ranges_owed(webhook, progress).size() - 1);
  webhook.mutable_replays()->DeleteSubrange(0, webhook.replays_size() - unfinished);
}

}  // namespace

http::Response replay_subscription(const Call& call) {
  const std::string& id = hook_to_change(call, call.path[0]).id();
  const Fields fields(call.request.body, {"from_seq", "to_seq"});
  fields.require("from_seq");
  const std::uint64_t asked = *fields.number("from_seq", 0, max_seq);
  const std::uint64_t until = fields.number("to_seq", asked, UINT64_MAX).value_or(max_seq);
  const LogStats log = call.core.event_log(call.tenant())->refresh();
  // What is before the horizon is about to go.
  const std::uint64_t first = std::max(log.first, call.tenant().horizon);
  Webhook::Replay replay;
  replay.set_from_seq(std::max(asked, first));
  replay.set_to_seq(std::min(until, log.last));
  json::object answer{{"from_seq", replay.from_seq()}, {"to_seq", replay.to_seq()}};
  if (asked != 0 && asked < first) answer["gap"] = gap_json(asked, std::min(first - 1, until) + 1);
  if (replay.from_seq() > replay.to_seq()) return reply(answer);
  const stored::Progress progress = progress_of(call.core, call.tenant(), id);
  change_subscription(call.core, call.tenant(), id, [&](Webhook& webhook) {
    drop_finished_replays(webhook, progress);
    if (webhook.replays_size() >= most_replays)
      throw Refusal(429, ErrorCode::full, fmt::format("{} replays are unfinished", most_replays));
    webhook.set_last_replay(webhook.last_replay() + 1);
    replay.set_number(webhook.last_replay());
    *webhook.add_replays() = replay;
  });
  return reply(answer);
}

http::Response test_subscription(const Call& call) {
  const Webhook& webhook = hook_to_change(call, call.path[0]);
  const Secrets& secrets = *call.tenant().secrets.at(webhook.id());
  if (!secrets.signing) fail(ErrorCode::unavailable, "no master key of this node opens the secret");
  const Event event({.type = "eventing.test", .tenant = call.tenant().name, .source = "busway"},
                    Json{fmt::format(R"({{"subscription":"{}"}})", webhook.id())});
  const Outcome outcome = call.sender.send_one(
      make_post(webhook, secrets, Entry(event, 0, now_millis()), 0), call.tenant().id);
  return reply(json::object{{"delivered", outcome.succeeded()},
                            {"status", outcome.succeeded() ? "delivered" : "failed"},
                            {"last_status", outcome.status},
                            {"error", outcome.error},
                            {"event_id", event.id()},
                            {"duration_ms", outcome.took.count() / 1000}});
}

}  // namespace busway::service
