#include "bindings/admin/history_queries.h"

#include "base/pattern.h"

namespace busway {
namespace {

using State = GroupOutcome::State;

bool is_addressed_to(std::string_view group, const GroupPosition& position,
                     const HistoryEntry& entry) {
  return (entry.recipient.empty() || entry.recipient == group) &&
         (position.tenant.empty() || position.tenant == entry.event.tenant()) &&
         matches_any(position.channels, entry.event.type());
}

/// Gathers what is known of the events that have one ID.
class EventSearch {
 public:
  EventSearch(AdminBackend& backend, std::string_view id)
      : backend_(backend), history_(backend.history_to_read()), id_(id) {}

  // An event moves on from the backlog to the parked events, and from there to the dead letters.
  // They are read in that order, so an event that moves meanwhile is not taken as done.
  std::vector<FoundEvent> run(const std::function<void(double)>& on_progress) {
    for (const std::string& group : history_->groups())
      positions_[group] = history_->position_of(group);
    search_history(on_progress);
    for (const auto& [group, position] : positions_) {
      position->for_each_parked([&](const ParkedEvent& parked) {
        if (!has_id(parked.event)) return;
        note(entry_for(parked.event),
             {group, State::parked, parked.history.attempts, parked.history.error});
      });
    }
    search_dead_letters();
    return std::move(found_);
  }

 private:
  [[nodiscard]] bool has_id(const Event& event) const {
    return event.id() == id_ ||
           (may_be_derived_ && event.origin() != Origin::envelope && event.unique_id() == id_);
  }

  void search_history(const std::function<void(double)>& on_progress) {
    constexpr std::uint64_t events_per_report = 65'536;
    std::uint64_t first = 0;
    std::uint64_t events = 0;
    history_->scan(1, {">"}, [&](const HistoryEntry& entry) {
      if (events++ == 0) first = entry.sequence;
      if (on_progress && events % events_per_report == 0) {
        on_progress(static_cast<double>(entry.sequence - first) /
                    static_cast<double>(history_->last() + 1 - first));
      }
      if (has_id(entry.event)) add_copy(entry);
      return true;
    });
  }

  void add_copy(const HistoryEntry& entry) {
    FoundEvent& found = entry_for(entry.event);
    if (found.sequence == 0) {
      found.sequence = entry.sequence;
      found.stored = entry.stored;
      note_correction(entry.recipient, found);
    }
    for (const auto& [group, position] : positions_) {
      if (is_addressed_to(group, *position, entry) && position->was_owed(entry))
        note(found, {group, position->is_pending(entry) ? State::waiting : State::done});
    }
  }

  // A redriven event that differs from each earlier copy has had its payload corrected.
  void note_correction(std::string_view group, FoundEvent& redriven) {
    if (group.empty()) return;
    for (FoundEvent& earlier : found_) {
      if (&earlier == &redriven || earlier.event.time() != redriven.event.time() ||
          !std::ranges::contains(earlier.groups, group, &GroupOutcome::group))
        continue;
      note(earlier, {std::string(group), State::corrected});
      redriven.corrected_for = group;
    }
  }

  void search_dead_letters() {
    for (DeadLetterQuery query{.limit = 32};;) {
      const std::vector<DeadLetter> page = backend_.dead_letters(query);
      if (page.empty()) return;
      for (const DeadLetter& dead : page) {
        if (!dead.event || !has_id(*dead.event)) continue;
        note(entry_for(*dead.event),
             {dead.subscriber, State::dead, dead.attempts, dead.reason, dead.id});
      }
      query.after = page.back().id;
    }
  }

  // A redriven or repeated event is stored again, and equal copies count as one event.
  FoundEvent& entry_for(const Event& event) {
    const auto known = std::ranges::find(found_, event, &FoundEvent::event);
    return known == found_.end() ? found_.emplace_back(FoundEvent{{event}}) : *known;
  }

  // Of a group's outcomes for several copies, the one that needs the most attention counts.
  static void note(FoundEvent& found, GroupOutcome outcome) {
    const auto known = std::ranges::find(found.groups, outcome.group, &GroupOutcome::group);
    if (known == found.groups.end()) {
      found.groups.push_back(std::move(outcome));
    } else if (outcome.state >= known->state) {
      *known = std::move(outcome);
    }
  }

  AdminBackend& backend_;
  const std::unique_ptr<StoredHistory> history_;
  const std::string_view id_;
  /// A derived ID is a UUID.
  const bool may_be_derived_ = id_.size() == 36;
  std::map<std::string, std::unique_ptr<GroupPosition>> positions_;
  std::vector<FoundEvent> found_;
};

[[noreturn]] void refuse_as_trimmed(StoredHistory& history) {
  const std::uint64_t first = history.first_untrimmed();
  std::string when;
  history.scan(first, {">"}, [&](const HistoryEntry& entry) {
    when = fmt::format(", stored at {}", entry.stored.to_string());
    return false;
  });
  fail(ErrorCode::conflict,
       "that point has been trimmed; the history is complete only from the sequence {}{}", first,
       when);
}

std::uint64_t sequence_of(StoredHistory& history, const Start::Point& point) {
  const std::uint64_t first = std::max<std::uint64_t>(history.first_untrimmed(), 1);
  if (std::holds_alternative<Start::Oldest>(point)) return first;
  if (const auto* sequence = std::get_if<Start::Sequence>(&point)) {
    if (sequence->value > history.last() + 1)
      refuse("there is no sequence {}; the newest is {}", sequence->value, history.last());
    if (first > 1 && sequence->value < first) refuse_as_trimmed(history);
    return std::max(sequence->value, first);
  }
  const auto* time = std::get_if<Time>(&point);
  if (time == nullptr) refuse("a group is rewound to a time, a sequence or the oldest event");
  if (*time > Time::now()) refuse("{} is in the future", time->to_string());
  const Time until = std::max(*time, Time(0, 0));
  const Time just_after = until.to_chrono() + std::chrono::nanoseconds(1);
  // Unless an event from that time or earlier is kept, later ones may be missing too.
  if (first > 1 && history.sequence_at(just_after) <= first) refuse_as_trimmed(history);
  return std::max(history.sequence_at(until), first);
}

}  // namespace

std::vector<FoundEvent> find_event(AdminBackend& backend, std::string_view id,
                                   const std::function<void(double)>& on_progress) {
  return EventSearch(backend, id).run(on_progress);
}

std::vector<StoredEvent> peek_backlog(AdminBackend& backend, std::string_view group,
                                      std::size_t limit) {
  const auto history = backend.history_to_read();
  const auto position = history->position_of(group);
  std::map<std::uint64_t, Event> parked_by_order;
  position->for_each_parked([&](ParkedEvent parked) {
    parked_by_order.insert_or_assign(parked.order, std::move(parked.event));
    if (parked_by_order.size() > limit) parked_by_order.erase(std::prev(parked_by_order.end()));
  });
  std::vector<StoredEvent> events;
  events.reserve(parked_by_order.size());
  for (auto& [order, event] : parked_by_order) events.push_back({std::move(event)});
  if (events.size() == limit) return events;
  history->scan(position->first_pending, position->channels, [&](const HistoryEntry& entry) {
    if (is_addressed_to(group, *position, entry) && position->is_pending(entry))
      events.push_back({entry.event, entry.sequence, entry.stored});
    return events.size() < limit;
  });
  return events;
}

std::uint64_t rewind_group(AdminBackend& backend, std::string_view group, const Start::Point& to,
                           bool is_preview) {
  const auto require_stopped = [&] {
    if (!is_preview && backend.is_running(group))
      fail(ErrorCode::conflict, "{} has a running member; stop every member first", quote(group));
  };
  const auto history = is_preview ? backend.history_to_read() : backend.history_to_change();
  const auto position = history->position_of(group);
  require_stopped();
  const std::uint64_t asked = history->first_published_with(sequence_of(*history, to));
  const std::optional<std::uint64_t> start = position->rewind_start(asked);
  if (!start) return 0;
  std::uint64_t added = 0;
  bool has_reached_point = false;
  history->scan(*start, position->channels, [&](const HistoryEntry& entry) {
    if (!is_addressed_to(group, *position, entry) || position->is_pending(entry)) return true;
    ++added;
    has_reached_point = has_reached_point || entry.sequence >= asked;
    return true;
  });
  if (!has_reached_point) return 0;
  if (is_preview) return added;
  require_stopped();
  position->rewind(*start);
  if (history->first_untrimmed() > asked) {
    fail(ErrorCode::conflict,
         "{} is rewound, but the events before the sequence {} were trimmed meanwhile",
         quote(group), history->first_untrimmed());
  }
  return added;
}

}  // namespace busway
