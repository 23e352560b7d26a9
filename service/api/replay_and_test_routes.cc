// The routes that replay part of the log to a subscription, or send it a test event.

#include "service/api/event_search.h"
#include "service/api/routes.h"
#include "service/config/subscription_filter.h"
#include "service/jobs/job_ownership.h"
#include "service/jobs/log_retention.h"
#include "service/webhooks/redrive_and_purge.h"

namespace busway::service {
namespace {

constexpr int most_replays = 100;
constexpr auto longest_count = 2s;

void drop_finished_replays(Webhook& webhook, const stored::Progress& progress) {
  const auto unfinished = static_cast<int>(backlog_ranges(webhook, progress).size() - 1);
  webhook.mutable_replays()->DeleteSubrange(0, webhook.replays_size() - unfinished);
}

/// The first and the last Seq that the request asks for.
std::pair<std::uint64_t, std::uint64_t> range_to_replay(const Fields& fields, EventLog& log) {
  const std::optional<Millis> from_time = fields.time("from_time");
  const std::optional<Millis> to_time = fields.time("to_time");
  const std::optional<std::uint64_t> from = fields.number("from_seq", 0, max_seq);
  const std::optional<std::uint64_t> to = fields.number("to_seq", from.value_or(0), UINT64_MAX);
  if (from.has_value() == from_time.has_value()) refuse("give one of from_seq and from_time");
  if (to && to_time) refuse("give only one of to_seq and to_time");
  if (from_time && to_time && *to_time < *from_time) refuse("to_time is before from_time");
  std::uint64_t first = from ? *from : log.first_logged_since(*from_time);
  // A time before the oldest kept event reaches into what was trimmed, so the answer has a gap.
  if (from_time && first == log.stats().first && first > 1 &&
      log.first_logged_since(*from_time + 1) == first) {
    first = 1;
  }
  return {first, to_time ? log.first_logged_since(*to_time + 1) - 1 : to.value_or(max_seq)};
}

// Adds how many events of the replay the subscription would get.
void add_count(const Tenant& tenant, const Webhook& webhook, const Webhook::Replay& replay,
               EventLog& log, json::object& answer) {
  std::uint64_t events = 0;
  std::uint64_t next = replay.from_seq();
  for (const Deadline end = deadline_after(longest_count);
       next <= replay.to_seq() && Clock::now() < end;) {
    const EventLog::Page page = log.read(next);
    events += std::ranges::count_if(page.entries, [&](const EntryPtr& entry) {
      return entry->seq <= replay.to_seq() &&
             would_receive(tenant, webhook, current_filter(webhook),
                           {entry->event().type(), entry->event().source(), webhook.id()});
    });
    next = page.next();
  }
  answer["events"] = events;
  answer["count_is_complete"] = next > replay.to_seq();
}

http::Response replay_subscription(const Call& call, ConfigCache& config, TenantLogs& logs,
                                   KeyValueStore& progress_store) {
  const Webhook& subscription = subscription_to_change(call, call.path[0]);
  const std::string& id = subscription.id();
  const Fields fields(call.request.body, {"from_seq", "to_seq", "from_time", "to_time", "dry_run"});
  const std::shared_ptr<EventLog> event_log = logs.of(call.tenant());
  const LogStats log = event_log->refresh();
  const auto [asked, until] = range_to_replay(fields, *event_log);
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
    if (asked != 0 && asked < first && asked <= until)
      range["gap"] = gap_json(asked, std::min(first - 1, until) + 1);
    add_count(call.tenant(), subscription, replay, *event_log, range);
    return reply(range);
  };
  if (fields.flag("dry_run").value_or(false) || replay.from_seq() > replay.to_seq())
    return answer();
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
       "ReplayRequest", "Replay"},
      {"POST", "/v1/m/eventing/subscriptions/{id}/test", editor, handler(test_subscription, sender),
       "Send one signed test event", "", "TestOutcome"},
  };
}

}  // namespace busway::service
