#include "service/api/event_deliveries.h"

#include <ranges>

#include "service/api/delivery_json.h"
#include "service/api/event_search.h"
#include "service/api/visibility.h"
#include "service/config/subscription_filter.h"
#include "service/jobs/job_ownership.h"
#include "service/webhooks/delivery_record.h"

namespace busway::service {
namespace {

bool is_waiting_in(const SequenceRange& range, const Tenant& tenant, const Webhook& webhook,
                   const stored::Progress& progress, const Entry& entry) {
  const auto has_it = [&](const stored::Progress::Range& settled) {
    return settled.from() <= entry.seq && entry.seq < settled.end();
  };
  return range.from <= entry.seq && entry.seq < range.end &&
         (range.replay != 0 || std::ranges::none_of(progress.settled(), has_it)) &&
         matches_filter(tenant, webhook, filter_in(webhook, range, entry.seq),
                        {entry.event().type(), entry.event().source()});
}

/// Works out what has become of one event, from the subscriptions' progress, the history and the
/// delivery records. It reads them in that order, which is the reverse of how they are written.
class EventOutcomes {
 public:
  EventOutcomes(const Call& call, EventLog& event_log, KeyValueStore& progress_store,
                const Entry& entry)
      : call_(call),
        store_(event_log.store()),
        entry_(entry),
        jobs_(progress_of(progress_store, call.tenant())),
        history_(event_log.history().of_event(entry.seq)),
        record_counts_(store_.count_deliveries()) {}

  /// One item for the original delivery, and one for each replay.
  json::array of(const Webhook& webhook) {
    std::map<std::uint32_t, Outcome> by_replay{{0, {}}};
    const stored::Progress& progress = jobs_[webhook.id()];
    for (const SequenceRange& range : backlog_ranges(webhook, progress)) {
      if (is_waiting_in(range, call_.tenant(), webhook, progress, entry_))
        by_replay[range.replay].is_in_backlog = true;
    }
    for (const stored::Attempt& attempt : history_[webhook.id()])
      add_attempt(attempt, by_replay[attempt.replay()]);
    add_records(webhook, by_replay);
    json::array items;
    for (auto& [replay, outcome] : by_replay) {
      const std::string_view status = status_of(outcome, webhook);
      describe_event(outcome.delivery, entry_);
      outcome.delivery.set_replay(replay);
      if (!outcome.history.empty()) outcome.delivery.set_attempts(outcome.history.size());
      json::object item = describe_delivery(webhook.id(), status, outcome.delivery);
      item["subscription_name"] = webhook.name();
      item["replay"] = replay;
      item["history"] = std::move(outcome.history);
      items.push_back(std::move(item));
    }
    return items;
  }

  /// Whether a delivery lacked the record that its last attempt led to.
  [[nodiscard]] bool has_missed_record() const { return has_missed_record_; }

 private:
  struct Outcome {
    bool is_in_backlog = false;
    std::optional<stored::Attempt::Outcome> last_attempt{};
    std::optional<DeliveryState> record{};
    stored::Delivery delivery{};
    json::array history{};
  };

  std::string_view status_of(const Outcome& outcome, const Webhook& webhook) {
    if (outcome.record) return status_names.at(std::to_underlying(*outcome.record));
    if (outcome.last_attempt == stored::Attempt::DELIVERED) return "delivered";
    if (outcome.last_attempt == stored::Attempt::DENIED) return "denied";
    if (outcome.is_in_backlog) return "waiting";
    if (!outcome.last_attempt) return was_owed(webhook) ? "unknown" : "filtered";
    has_missed_record_ = true;
    return outcome.last_attempt == stored::Attempt::DEAD ? "discarded" : "unknown";
  }

  [[nodiscard]] bool was_owed(const Webhook& webhook) const {
    return entry_.seq >= webhook.filters(0).from_seq() &&
           matches_filter(call_.tenant(), webhook, filter_at(webhook, entry_.seq),
                          {entry_.event().type(), entry_.event().source()});
  }

  void add_attempt(const stored::Attempt& attempt, Outcome& outcome) const {
    outcome.last_attempt = attempt.outcome();
    stored::Delivery& delivery = outcome.delivery;
    delivery.set_error(attempt.error());
    if (attempt.is_unsent()) return;
    delivery.set_status(attempt.status());
    delivery.set_last_attempt(attempt.at());
    if (!attempt.error().empty() && delivery.first_failure() == 0)
      delivery.set_first_failure(attempt.at());
    json::object item{{"at", time_json(attempt.at())},
                      {"duration_ms", attempt.micros() / 1000},
                      {"status", attempt.status()},
                      {"error", attempt.error()}};
    // Each byte that is not printable takes several characters.
    if (call_.caller.role >= Role::admin && !attempt.reply().empty())
      item["reply"] = printable(attempt.reply(), 8 * attempt.reply().size());
    outcome.history.push_back(std::move(item));
  }

  // A redrive stores the queued record before it removes the other, so that state is read last.
  void add_records(const Webhook& webhook, std::map<std::uint32_t, Outcome>& by_replay) {
    const auto is_delivered = [](const auto& entry) {
      return entry.second.last_attempt == stored::Attempt::DELIVERED;
    };
    for (const DeliveryState state : std::views::reverse(all_delivery_states)) {
      if (record_counts_[webhook.id()].at(std::to_underlying(state)) == 0 ||
          (state != DeliveryState::queued && std::ranges::all_of(by_replay, is_delivered)))
        continue;
      DeliveryRecordQuery query{webhook.id(), state, 0, entry_.seq};
      for (auto page = store_.deliveries(query, {}); !page.empty();
           page = store_.deliveries(query, {})) {
        for (const DeliveryRecord& record : page) {
          const auto delivery = decode<stored::DeliveryRecord>(record.data).delivery();
          by_replay[delivery.replay()].record = state;
          by_replay[delivery.replay()].delivery = delivery;
        }
        query.after = page.back().position;
      }
    }
  }

  const Call& call_;
  TenantStore& store_;
  const Entry& entry_;
  std::map<std::string, stored::Progress> jobs_;
  DeliveryHistory::Attempts history_;
  DeliveryRecordCounts record_counts_;
  bool has_missed_record_ = false;
};

// A cursor has the Seq at which the search for the event goes on, and the last subscription listed.
struct EventCursor {
  static EventCursor of(const Call& call) {
    const std::string text = call.text("cursor");
    std::string_view rest = text;
    const auto seq = text.empty() ? 1 : parse_number<std::uint64_t>(take_until(rest, '.'));
    if (!seq) refuse("cursor must be one that an earlier page gave");
    return {*seq, std::string(rest)};
  }
  [[nodiscard]] std::string to_string() const { return fmt::format("{}.{}", seq, subscription); }

  std::uint64_t seq;
  std::string subscription{};
};

IdSearch find_named_event(const Call& call, EventLog& event_log, const EventCursor& cursor) {
  const std::string id = call.text("event_id");
  const std::optional<std::uint64_t> seq = call.number("event_seq");
  if (seq && !id.empty()) refuse("give only one of event_id and event_seq");
  event_log.refresh();
  IdSearch search;
  if (const std::uint64_t known = seq.value_or(cursor.seq); seq || !cursor.subscription.empty()) {
    const EventLog::Page page = event_log.read(std::min(known, max_seq), {.items = 1});
    if (page.from == known) search.entries = page.entries;
  } else {
    search = event_log.store().find(id, std::max<std::uint64_t>(cursor.seq, 1),
                                    deadline_after(time_to_search));
  }
  std::erase_if(search.entries, [&](const EntryPtr& entry) {
    return !may_see_delivery(call.caller, {entry->event().type(), entry->event().source()});
  });
  return search;
}

}  // namespace

http::Response list_deliveries_of_event(const Call& call, EventLog& event_log,
                                        KeyValueStore& progress_store) {
  if (!call.text("status").empty()) refuse("status cannot be combined with event_id or event_seq");
  const auto& webhooks = call.tenant().webhooks;
  const std::string only = call.text("subscription");
  if (!only.empty()) require_in(webhooks, "subscription", only);
  const EventCursor cursor = EventCursor::of(call);
  const IdSearch search = find_named_event(call, event_log, cursor);
  if (search.entries.empty() && search.next != 0)
    return list_reply({}, EventCursor{search.next}.to_string());
  if (search.entries.empty())
    fail(ErrorCode::not_found, "the log holds no such event that this key may see");
  const Entry& entry = *search.entries.front();
  // A record that changes its state during the first look can be missed.
  for (bool is_last_look = false;; is_last_look = true) {
    EventOutcomes outcomes(call, event_log, progress_store, entry);
    json::array items;
    auto next = webhooks.upper_bound(cursor.subscription);
    for (; next != webhooks.end() && items.size() < call.limit(); ++next) {
      if (!only.empty() && next->first != only) continue;
      for (json::value& item : outcomes.of(*next->second)) items.push_back(std::move(item));
    }
    if (outcomes.has_missed_record() && !is_last_look) continue;
    const bool has_more = only.empty() && next != webhooks.end();
    return list_reply(std::move(items),
                      has_more ? EventCursor{entry.seq, std::prev(next)->first}.to_string() : "");
  }
}

http::Response list_waiting_deliveries(const Call& call, EventLog& event_log,
                                       KeyValueStore& progress_store) {
  const std::string id = call.text("subscription");
  if (id.empty()) refuse("status=waiting needs a subscription");
  const Webhook& webhook = require_in(call.tenant().webhooks, "subscription", id);
  const stored::Progress progress = progress_of(progress_store, call.tenant(), id);
  const std::vector<SequenceRange> backlog = backlog_ranges(webhook, progress);
  const std::uint64_t last = event_log.refresh().last;
  std::uint64_t next =
      std::max(backlog_start(webhook, progress), call.number("cursor").value_or(0));
  json::object list;
  // A backlog goes on in the overflow, which this does not list.
  if (const std::uint64_t first = event_log.stats().first; next < first)
    list["gap"] = gap_json(next, first);
  json::array items;
  const std::size_t limit = call.limit();
  for (const Deadline end = deadline_after(time_to_search);
       next <= last && items.size() < limit && Clock::now() < end;) {
    const EventLog::Page page = event_log.read(next);
    next = page.from;
    for (const EntryPtr& entry : page.entries) {
      if (items.size() >= limit) break;
      ++next;
      if (!may_see_delivery(call.caller, {entry->event().type(), entry->event().source()}))
        continue;
      for (const SequenceRange& range : backlog) {
        if (!is_waiting_in(range, call.tenant(), webhook, progress, *entry)) continue;
        stored::Delivery delivery;
        describe_event(delivery, *entry);
        delivery.set_replay(range.replay);
        items.push_back(describe_delivery(id, "waiting", delivery));
      }
    }
  }
  list["has_more"] = next <= last;
  list["cursor"] = next <= last ? std::to_string(next) : "";
  list["items"] = std::move(items);
  return reply(list);
}

}  // namespace busway::service
