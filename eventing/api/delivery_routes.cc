#include "eventing/api/routes.h"
#include "eventing/crew/job.h"
#include "eventing/webhooks/letters.h"

namespace busway::eventing {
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
      : call_(call), journal_(call.core.journal(call.tenant())), limit_(call.limit()) {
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
    if (!only.empty()) require_in(call_.tenant().hooks, "subscription", only);
    if (!status.empty()) choose("status", status, status_names);
    LetterCounts counts = journal_->store().count_letters();
    for (const auto& [id, hook] : call_.tenant().hooks) {
      for (std::uint32_t kind = 0; kind < status_names.size() && !has_more_; ++kind) {
        if ((!only.empty() && id != only) || (!status.empty() && status != status_names.at(kind)))
          continue;
        if (std::tie(id, kind) < std::tie(last_.subscription, last_.status)) continue;
        const std::uint64_t after =
            id == last_.subscription && kind == last_.status ? last_.position : 0;
        if (kind == delivered_status) {
          add_successes(id, after);
        } else if (counts[id].at(kind) > 0) {
          add_letters({id, static_cast<Shelf>(kind), after});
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

  void add(Place place, const stored::Delivery& delivery) {
    if (call_.caller.role < least_role_for(call_.tenant(), delivery.event_type())) return;
    has_more_ = items_.size() == limit_;
    if (has_more_) return;
    items_.push_back(describe_delivery(place.subscription, place.status, delivery));
    last_ = std::move(place);
  }

  void add_letters(LetterQuery query) {
    while (!has_more_) {
      const std::vector<Letter> letters =
          journal_->store().letters(query, {.items = limit_ + 1 - items_.size()});
      if (letters.empty()) return;
      for (const Letter& letter : letters) {
        add({query.subscription, static_cast<std::uint32_t>(query.shelf), letter.position},
            decode<stored::Letter>(letter.data).delivery());
      }
      query.after = letters.back().position;
    }
  }

  void add_successes(const std::string& subscription, std::uint64_t after) {
    const stored::Progress progress = progress_of(call_.core, call_.tenant(), subscription);
    std::uint64_t position = progress.delivered() - progress.recent_size();
    for (const stored::Delivery& delivery : progress.recent()) {
      if (++position > after) add({subscription, delivered_status, position}, delivery);
    }
  }

  const Call& call_;
  const std::shared_ptr<Journal> journal_;
  const std::size_t limit_;
  json::array items_;
  Place last_;
  bool has_more_ = false;
};

Shelf given_up_shelf(const std::string& status) {
  return status.empty() ? Shelf::dead
                        : static_cast<Shelf>(
                              1 + choose("status", status, std::span(status_names).subspan(1, 2)));
}

// Applies redrive or purge to the letters that the body or the query chooses.
http::Response act_on_letters(const Call& call,
                              std::uint64_t (*act)(Core&, const Tenant&, const std::string&, Shelf,
                                                   std::uint64_t)) {
  const Fields fields(call.request.body, {"subscription", "status", "limit"});
  const std::string subscription = fields.label("subscription").value_or(call.text("subscription"));
  if (subscription.empty()) refuse("subscription is required");
  const Shelf shelf = given_up_shelf(fields.label("status").value_or(call.text("status")));
  return reply(json::object{
      {"count", act(call.core, call.tenant(), hook_to_change(call, subscription).id(), shelf,
                    fields.number("limit", 1, UINT64_MAX).value_or(UINT64_MAX))}});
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
  return reply(describe_delivery(
      id.subscription, 0,
      redeliver(call.core, call.tenant(), *call.tenant().hooks.at(id.subscription), id)));
}

http::Response redrive_dead_letters(const Call& call) { return act_on_letters(call, redrive); }

http::Response purge_dead_letters(const Call& call) { return act_on_letters(call, purge); }

http::Response purge_dead_letter(const Call& call) {
  if (purge_one(call.core, call.tenant(), delivery_in_path(call)) == 0)
    fail(ErrorCode::not_found, "there is no dead letter {}", quote(call.path[0]));
  return {204};
}

}  // namespace busway::eventing
