#include "service/api/routes.h"
#include "service/api/visibility.h"
#include "service/jobs/job.h"
#include "service/webhooks/delivery_records.h"

namespace busway::service {
namespace {

/// The shelves, and then the successes that a subscription's progress remembers.
constexpr std::array<std::string_view, 4> status_names{"queued", "dead", "denied", "delivered"};
constexpr std::uint32_t delivered_status = 3;

json::value describe_delivery(const std::string& subscription, std::uint32_t status,
                              const stored::Delivery& delivery) {
  return json::object{
      {"id", DeliveryId{subscription, delivery.seq(), delivery.replay()}.to_string()},
      {"subscription", subscription},
      {"event_id", delivery.event_id()},
      {"event_type", delivery.event_type()},
      {"event_seq", delivery.seq()},
      {"status", status_names.at(status)},
      {"attempts", delivery.attempts()},
      {"last_status", delivery.status()},
      {"last_error", delivery.error()},
      {"first_failure_at", time_json(delivery.first_failure())},
      {"last_attempt_at", time_json(delivery.last_attempt())},
      {"next_attempt_at", time_json(status == 0 ? delivery.next_attempt() : 0)}};
}

// By subscription, then status, then position. A cursor is those three, of the last item given.
class DeliveryList {
 public:
  explicit DeliveryList(const Call& call)
      : call_(call),
        event_log_(call.core.event_log(call.tenant())),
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
          add_letters({id, static_cast<DeliveryState>(kind), after});
        }
      }
    }
    return list_reply(
        std::move(items_),
        has_more_ ? fmt::format("{}.{}.{}", last_.subscription, last_.status, last_.position) : "");
  }

 private:
  struct Place {
    std::string subscription{};
    std::uint32_t status = 0;
    std::uint64_t position = 0;
  };

  void add(Place place, const stored::Delivery& delivery, std::string_view source) {
    if (!may_see_delivery(call_.caller, {delivery.event_type(), source})) return;
    has_more_ = items_.size() == limit_;
    if (has_more_) return;
    items_.push_back(describe_delivery(place.subscription, place.status, delivery));
    last_ = std::move(place);
  }

  void add_letters(DeliveryRecordQuery query) {
    while (!has_more_) {
      // Any of them may be hidden from the caller, so a nearly full page does not shorten the read.
      const std::vector<DeliveryRecord> letters =
          event_log_->store().deliveries(query, {.items = std::max<std::size_t>(limit_ + 1, 100)});
      if (letters.empty()) return;
      for (const DeliveryRecord& letter : letters) {
        auto record = decode<stored::DeliveryRecord>(letter.data);
        const Entry entry(letter.seq, std::move(*record.mutable_entry()));
        add({query.subscription, static_cast<std::uint32_t>(query.state), letter.position},
            record.delivery(), entry.event().source());
      }
      query.after = letters.back().position;
    }
  }

  void add_successes(const std::string& subscription, std::uint64_t after) {
    const stored::Progress progress = progress_of(call_.core, call_.tenant(), subscription);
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
  const std::shared_ptr<EventLog> event_log_;
  const std::size_t limit_;
  const bool needs_sources_;
  json::array items_;
  Place last_;
  bool has_more_ = false;
};

DeliveryState given_up_shelf(const std::string& status) {
  return status.empty() ? DeliveryState::dead
                        : static_cast<DeliveryState>(
                              1 + choose("status", status, std::span(status_names).subspan(1, 2)));
}

// Applies redrive or purge to the letters that the body or the query chooses.
http::Response act_on_letters(const Call& call,
                              std::uint64_t (*act)(Core&, const Tenant&,
                                                   const DeliveryRecordSelection&)) {
  const Fields fields(call.request.body, {"subscription", "status", "limit", "through", "dry_run"});
  const std::string subscription = fields.label("subscription").value_or(call.text("subscription"));
  if (subscription.empty()) refuse("subscription is required");
  const DeliveryRecordSelection choice{
      .subscription = hook_to_change(call, subscription).id(),
      .state = given_up_shelf(fields.label("status").value_or(call.text("status"))),
      .limit = fields.number("limit", 1, UINT64_MAX).value_or(UINT64_MAX),
      .through = fields.number("through", 0, UINT64_MAX).value_or(UINT64_MAX)};
  if (!fields.flag("dry_run").value_or(false))
    return reply(json::object{{"count", act(call.core, call.tenant(), choice)}});
  if (fields.find("through") != nullptr) refuse("a dry run returns through, and does not take it");
  const DeliveryRecordSelection present = pin_to_present(call.core, call.tenant(), choice);
  return reply(json::object{{"count", present.limit}, {"through", present.through}});
}

DeliveryId delivery_in_path(const Call& call) {
  const std::optional<DeliveryId> id = DeliveryId::parse(call.path[0]);
  if (!id || id->seq > max_seq)
    fail(ErrorCode::not_found, "there is no delivery {}", quote(call.path[0]));
  hook_to_change(call, id->subscription);
  return *id;
}

}  // namespace

http::Response list_deliveries(const Call& call) {
  return DeliveryList(call).page(call.text("status"));
}

http::Response list_dead_letters(const Call& call) {
  return DeliveryList(call).page(
      std::string(status_names.at(static_cast<std::size_t>(given_up_shelf(call.text("status"))))));
}

http::Response redeliver_one(const Call& call) {
  const DeliveryId id = delivery_in_path(call);
  stored::Delivery delivery =
      redeliver(call.core, call.tenant(), *call.tenant().webhooks.at(id.subscription), id);
  // The caller is an admin, from whom only a channel's least role hides an event.
  if (!may_see_delivery(call.caller, {delivery.event_type(), ""})) {
    delivery.clear_event_id();
    delivery.clear_event_type();
  }
  return reply(describe_delivery(id.subscription, 0, delivery));
}

http::Response redrive_dead_letters(const Call& call) { return act_on_letters(call, redrive); }

http::Response purge_dead_letters(const Call& call) { return act_on_letters(call, purge); }

http::Response purge_dead_letter(const Call& call) {
  if (purge_one(call.core, call.tenant(), delivery_in_path(call)) == 0)
    fail(ErrorCode::not_found, "there is no dead letter {}", quote(call.path[0]));
  return {204};
}

}  // namespace busway::service
