#include "service/api/delivery_json.h"
#include "service/api/event_deliveries.h"
#include "service/api/routes.h"
#include "service/api/visibility.h"
#include "service/jobs/job.h"
#include "service/webhooks/redrive_and_purge.h"

namespace busway::service {
namespace {

/// Only the latest successes are listed, which a subscription's progress remembers.
constexpr std::uint32_t delivered_status = 3;

// Lists deliveries by subscription, then status, then position. A cursor has those three values of
// the last item of the previous page.
class DeliveryList {
 public:
  DeliveryList(const Call& call, TenantLogs& logs, KeyValueStore& progress_store)
      : call_(call),
        progress_store_(progress_store),
        event_log_(logs.of(call.tenant())),
        limit_(call.limit()),
        needs_sources_(is_restricted_by_source(call.caller)) {
    if (needs_sources_) event_log_->refresh();
    const std::string cursor = call.text("cursor");
    if (cursor.empty()) return;
    std::string_view rest = cursor;
    const std::string_view subscription = take_until(rest, '.');
    const auto status = parse_number<std::uint32_t>(take_until(rest, '.'));
    const auto position = parse_number<std::uint64_t>(rest);
    if (!status || !position) refuse("cursor must be one that an earlier page gave");
    last_ = {std::string(subscription), *status, *position};
  }

  /// An empty status means all.
  http::Response page(const std::string& status) {
    const std::string only = call_.text("subscription");
    if (!only.empty()) require_in(call_.tenant().webhooks, "subscription", only);
    if (!status.empty()) choose("status", status, status_names);
    DeliveryRecordCounts counts = event_log_->store().count_deliveries();
    for (const auto& [id, webhook] : call_.tenant().webhooks) {
      for (std::uint32_t kind = 0; kind < status_names.size() && !has_more_; ++kind) {
        if ((!only.empty() && id != only) || (!status.empty() && status != status_names.at(kind)))
          continue;
        if (std::tie(id, kind) < std::tie(last_.subscription, last_.status)) continue;
        const std::uint64_t after =
            id == last_.subscription && kind == last_.status ? last_.position : 0;
        if (kind == delivered_status) {
          add_successes(id, after);
        } else if (counts[id].at(kind) > 0) {
          add_records({id, static_cast<DeliveryState>(kind), after});
        }
      }
    }
    return list_reply(
        std::move(items_),
        has_more_ ? fmt::format("{}.{}.{}", last_.subscription, last_.status, last_.position) : "");
  }

 private:
  struct Cursor {
    std::string subscription{};
    std::uint32_t status = 0;
    std::uint64_t position = 0;
  };

  void add(Cursor cursor, const stored::Delivery& delivery, std::string_view source) {
    if (!may_see_delivery(call_.caller, {delivery.event_type(), source})) return;
    has_more_ = items_.size() == limit_;
    if (has_more_) return;
    items_.push_back(
        describe_delivery(cursor.subscription, status_names.at(cursor.status), delivery));
    last_ = std::move(cursor);
  }

  void add_records(DeliveryRecordQuery query) {
    while (!has_more_) {
      // Any of them may be hidden from the caller, so a nearly full page does not shorten the read.
      const std::vector<DeliveryRecord> records =
          event_log_->store().deliveries(query, {.items = std::max<std::size_t>(limit_ + 1, 100)});
      if (records.empty()) return;
      for (const DeliveryRecord& record : records) {
        auto content = decode<stored::DeliveryRecord>(record.data);
        const Entry entry(record.seq, std::move(*content.mutable_entry()));
        add({query.subscription, static_cast<std::uint32_t>(query.state), record.position},
            content.delivery(), entry.event().source());
      }
      query.after = records.back().position;
    }
  }

  void add_successes(const std::string& subscription, std::uint64_t after) {
    const stored::Progress progress = progress_of(progress_store_, call_.tenant(), subscription);
    std::uint64_t position = progress.delivered() - progress.recent_size();
    for (const stored::Delivery& delivery : progress.recent()) {
      if (++position <= after || has_more_) continue;
      if (const auto source = source_of_success(delivery.seq()))
        add({subscription, delivered_status, position}, delivery, *source);
    }
  }

  // A success does not keep its event. Returns nothing if the source matters and the log has
  // dropped the event, and an empty text if the source does not matter.
  [[nodiscard]] std::optional<std::string> source_of_success(std::uint64_t seq) const {
    if (!needs_sources_) return "";
    const EventLog::Page page = event_log_->read(seq, {.items = 1});
    if (page.from != seq || page.entries.empty()) return {};
    return std::string(page.entries[0]->event().source());
  }

  const Call& call_;
  KeyValueStore& progress_store_;
  const std::shared_ptr<EventLog> event_log_;
  const std::size_t limit_;
  const bool needs_sources_;
  json::array items_;
  Cursor last_;
  bool has_more_ = false;
};

DeliveryState dead_or_denied(const std::string& status) {
  return status.empty() ? DeliveryState::dead
                        : static_cast<DeliveryState>(
                              1 + choose("status", status, std::span(status_names).subspan(1, 2)));
}

// Applies redrive or purge to the delivery records that the body or the query selects.
http::Response act_on_records(
    const Call& call, TenantLogs& logs,
    const std::function<std::uint64_t(EventLog&, const DeliveryRecordSelection&)>& act) {
  const Fields fields(call.request.body, {"subscription", "status", "limit", "through", "dry_run"});
  const std::string subscription = fields.label("subscription").value_or(call.text("subscription"));
  if (subscription.empty()) refuse("subscription is required");
  const DeliveryRecordSelection choice{
      .subscription = subscription_to_change(call, subscription).id(),
      .state = dead_or_denied(fields.label("status").value_or(call.text("status"))),
      .limit = fields.number("limit", 1, UINT64_MAX).value_or(UINT64_MAX),
      .through = fields.number("through", 0, UINT64_MAX).value_or(UINT64_MAX)};
  if (!fields.flag("dry_run").value_or(false))
    return reply(json::object{{"count", act(*logs.of(call.tenant()), choice)}});
  if (fields.find("through") != nullptr) refuse("a dry run returns through, and does not take it");
  const DeliveryRecordSelection present = pin_to_present(*logs.of(call.tenant()), choice);
  return reply(json::object{{"count", present.limit}, {"through", present.through}});
}

DeliveryId delivery_in_path(const Call& call) {
  const std::optional<DeliveryId> id = DeliveryId::parse(call.path[0]);
  if (!id || id->seq > max_seq)
    fail(ErrorCode::not_found, "there is no delivery {}", quote(call.path[0]));
  subscription_to_change(call, id->subscription);
  return *id;
}

http::Response list_deliveries(const Call& call, TenantLogs& logs, KeyValueStore& progress_store) {
  if (!call.text("event_id").empty() || call.number("event_seq"))
    return list_deliveries_of_event(call, *logs.of(call.tenant()), progress_store);
  if (call.text("status") == "waiting")
    return list_waiting_deliveries(call, *logs.of(call.tenant()), progress_store);
  return DeliveryList(call, logs, progress_store).page(call.text("status"));
}

http::Response list_dead_letters(const Call& call, TenantLogs& logs,
                                 KeyValueStore& progress_store) {
  return DeliveryList(call, logs, progress_store)
      .page(std::string(
          status_names.at(static_cast<std::size_t>(dead_or_denied(call.text("status"))))));
}

http::Response redeliver_one(const Call& call, ConfigCache& config, TenantLogs& logs) {
  const DeliveryId id = delivery_in_path(call);
  stored::Delivery delivery = redeliver(config, *logs.of(call.tenant()), call.tenant(),
                                        *call.tenant().webhooks.at(id.subscription), id);
  // The caller is an admin, from whom only a channel's least role hides an event.
  if (!may_see_delivery(call.caller, {delivery.event_type(), ""})) {
    delivery.clear_event_id();
    delivery.clear_event_type();
  }
  return reply(describe_delivery(id.subscription, "queued", delivery));
}

http::Response redrive_dead_letters(const Call& call, ConfigCache& config, TenantLogs& logs) {
  return act_on_records(call, logs,
                        [&](EventLog& event_log, const DeliveryRecordSelection& choice) {
                          return redrive(config, event_log, call.tenant(), choice);
                        });
}

http::Response purge_dead_letters(const Call& call, TenantLogs& logs) {
  return act_on_records(call, logs, purge);
}

http::Response purge_dead_letter(const Call& call, TenantLogs& logs) {
  if (purge_one(*logs.of(call.tenant()), delivery_in_path(call)) == 0)
    fail(ErrorCode::not_found, "there is no dead letter {}", quote(call.path[0]));
  return {204};
}

}  // namespace

std::vector<Route> delivery_routes(ConfigCache& config, TenantLogs& logs,
                                   KeyValueStore& progress_store) {
  using enum Access;
  return {
      {"GET", "/v1/m/eventing/deliveries", viewer, handler(list_deliveries, logs, progress_store),
       "List failed deliveries and the latest successes, waiting ones, or those of one event", "",
       "Delivery[]", 200, "subscription status event_id event_seq limit cursor"},
      {"POST", "/v1/m/eventing/deliveries/{id}/redeliver", admin,
       handler(redeliver_one, config, logs),
       "Queue one delivery again, at the start of the retry ladder", "", "Delivery"},
      {"GET", "/v1/m/eventing/dead-letters", viewer,
       handler(list_dead_letters, logs, progress_store),
       "List dead letters; status=denied lists those instead", "", "Delivery[]", 200,
       "subscription status limit cursor"},
      {"POST", "/v1/m/eventing/dead-letters/redrive", admin,
       handler(redrive_dead_letters, config, logs),
       "Queue a subscription's dead letters again, at the start of the retry ladder",
       "LetterChoice", "Count", 200, "subscription status"},
      {"POST", "/v1/m/eventing/dead-letters/purge", admin, handler(purge_dead_letters, logs),
       "Discard a subscription's dead letters", "LetterChoice", "Count", 200,
       "subscription status"},
      {"DELETE", "/v1/m/eventing/dead-letters", admin, handler(purge_dead_letters, logs),
       "Discard a subscription's dead letters, selected by the query", "", "Count", 200,
       "subscription status"},
      {"DELETE", "/v1/m/eventing/dead-letters/{id}", admin, handler(purge_dead_letter, logs),
       "Discard one dead or denied delivery", "", "", 204},
  };
}

}  // namespace busway::service
