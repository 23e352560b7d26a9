#include "service/jobs/overflow_writer.h"

#include "bus/delivery/log.h"
#include "service/config/subscription_filter.h"

namespace busway::service {
namespace {

constexpr int most_listed_gaps = 1000;

BacklogStarts backlog_starts(const Tenant& tenant, JobProgress& jobs) {
  BacklogStarts starts;
  for (const auto& [id, webhook] : tenant.webhooks) starts[id] = backlog_start(*webhook, jobs[id]);
  return starts;
}

// Finds the subscriptions that are owed each entry. Entries must come in the order of their Seq.
class RecipientFinder {
 public:
  struct Found {
    /// Null if there are none. Equal lists have the same address.
    const Recipients* keeping = nullptr;
    Recipients skipping{};
  };

  RecipientFinder(const Tenant& tenant, JobProgress& jobs, const OverflowUsage& usage,
                  std::uint64_t last)
      : tenant_(tenant) {
    for (const auto& [id, webhook] : tenant.webhooks) {
      if (backlog_start(*webhook, jobs[id]) > last) continue;
      const auto share = usage.shares.find(id);
      const bool is_full = share != usage.shares.end() && share->second.is_full();
      const bool skips = is_full && webhook->skips_when_full();
      backlogs_.push_back({webhook.get(), backlog_ranges(*webhook, jobs[id]),
                           skips ? jobs[id].read_before() : UINT64_MAX});
      changes_.insert(backlogs_.back().skips_from);
      for (const SequenceRange& range : backlogs_.back().ranges)
        changes_.insert({range.from, range.end});
      for (const Filter& filter : webhook->filters()) changes_.insert(filter.from_seq());
    }
  }

  const Found& find(const Entry& entry) {
    if (!changes_.empty() && *changes_.begin() <= entry.seq) {
      changes_.erase(changes_.begin(), changes_.upper_bound(entry.seq));
      known_.clear();
    }
    const auto [known, is_new] = known_.try_emplace({entry.event().type(), entry.event().source()});
    Found& found = known->second;
    if (!is_new) return found;
    Recipients keeping;
    for (const Backlog& backlog : backlogs_) {
      if (!is_owed(backlog, entry)) continue;
      (entry.seq >= backlog.skips_from ? found.skipping : keeping).push_back(backlog.webhook->id());
    }
    if (!keeping.empty()) found.keeping = &*lists_.insert(std::move(keeping)).first;
    return found;
  }

 private:
  struct Backlog {
    const Webhook* webhook;
    std::vector<SequenceRange> ranges;
    std::uint64_t skips_from;
  };

  [[nodiscard]] bool is_owed(const Backlog& backlog, const Entry& entry) const {
    const Webhook& webhook = *backlog.webhook;
    return std::ranges::any_of(backlog.ranges, [&](const SequenceRange& range) {
      return entry.seq >= range.from && entry.seq < range.end &&
             would_receive(tenant_, webhook, filter_in(webhook, range, entry.seq),
                           {entry.event().type(), entry.event().source()});
    });
  }

  const Tenant& tenant_;
  std::vector<Backlog> backlogs_;
  /// The Seqs at which the result for a channel and a source may change.
  std::set<std::uint64_t> changes_;
  std::map<std::pair<std::string_view, std::string_view>, Found> known_;
  std::set<Recipients> lists_;
};

}  // namespace

const Tenant& OverflowWriter::tenant_in(const ConfigSnapshot& snapshot) const {
  const Tenant* tenant = snapshot.with_id(tenant_id_);
  if (tenant == nullptr) fail(ErrorCode::not_found, "the tenant has been deleted");
  return *tenant;
}

bool OverflowWriter::preserve(std::span<const EntryPtr> entries, JobProgress& jobs) {
  const ConfigSnapshotPtr snapshot = config_.refresh();
  const Tenant& tenant = tenant_in(*snapshot);
  const BacklogStarts starts = backlog_starts(tenant, jobs);
  const OverflowUsage usage = measure(starts);
  RecipientFinder finder(tenant, jobs, usage, entries.back()->seq);
  std::vector<Overflow::OwedEvent> kept;
  std::map<std::string, std::vector<std::uint64_t>> missed;
  for (const EntryPtr& entry : entries) {
    const RecipientFinder::Found& found = finder.find(*entry);
    if (found.keeping != nullptr) kept.push_back({entry, found.keeping});
    for (const std::string& id : found.skipping) missed[id].push_back(entry->seq);
  }
  std::erase_if(open_gaps_, [&](const std::string& id) {
    const Webhook* webhook = find_in(tenant.webhooks, id);
    return webhook == nullptr || !webhook->skips_when_full() || !usage.shares.at(id).is_full() ||
           jobs[id].read_before() > entries.front()->seq;
  });
  if (kept.empty() && missed.empty()) return false;
  if (!kept.empty()) {
    if (!tenant.overflow) {
      overflow_.create();
      config_.put(tenant.key_of_overflow(), stored::OverflowState());
    }
    is_empty_ = false;
    overflow_.add(kept);
    overflow_.refresh();
    announce_full(tenant, measure(starts));
  }
  for (const auto& [id, seqs] : missed) record_gap(id, seqs);
  return true;
}

OverflowUsage OverflowWriter::measure(const BacklogStarts& starts) {
  OverflowUsage usage = overflow_.measure(starts);
  const std::uint64_t step = overflow_.space_to_keep_free / 16;
  if (usage.bytes < step) {
    is_short_of_space_ = false;
    bytes_at_next_space_check_ = step;
  } else if (usage.bytes >= bytes_at_next_space_check_ ||
             (is_short_of_space_ && Clock::now() >= next_space_check_)) {
    is_short_of_space_ = !overflow_.has_free_space();
    next_space_check_ = deadline_after(5s);
    bytes_at_next_space_check_ = usage.bytes + step;
  }
  for (auto& [id, share] : usage.shares) {
    if (is_short_of_space_ && share.bytes >= step / 4)
      share.limit = std::min(share.limit, share.bytes);
  }
  return usage;
}

void OverflowWriter::record_gap(const std::string& subscription,
                                std::span<const std::uint64_t> seqs) {
  stored::Gaps record = overflow_.gaps_of(subscription);
  auto& gaps = *record.mutable_gaps();
  // Some were recorded already if the trim that followed has failed.
  if (!gaps.empty()) seqs = {std::ranges::upper_bound(seqs, gaps.rbegin()->to_seq()), seqs.end()};
  if (seqs.empty()) return;
  if (gaps.empty() || !open_gaps_.contains(subscription)) {
    gaps.Add()->set_from_seq(seqs.front());
    report(logger_, LogLevel::warning,
           "subscription {}: it has used its share of the overflow, and skips events from Seq {}",
           subscription, seqs.front());
  }
  stored::Gaps::Gap& gap = *gaps.rbegin();
  gap.set_to_seq(seqs.back());
  gap.set_events(gap.events() + seqs.size());
  record.set_events(record.events() + seqs.size());
  gaps.DeleteSubrange(0, std::max(gaps.size() - most_listed_gaps, 0));
  overflow_.put_gaps(subscription, record);
  open_gaps_.insert(subscription);
}

bool OverflowWriter::maintain(JobProgress& jobs) {
  ConfigSnapshotPtr snapshot;
  BacklogStarts starts;
  const bool has_released = overflow_.release([&] {
    snapshot = config_.refresh();
    return starts = backlog_starts(tenant_in(*snapshot), jobs);
  });
  const OverflowUsage usage = measure(starts);
  announce_full(tenant_in(*snapshot), usage);
  if (!has_released) overflow_.shrink();
  is_empty_ = !has_released && usage.bytes == 0;
  return has_released;
}

void OverflowWriter::announce_full(const Tenant& tenant, const OverflowUsage& usage) {
  stored::OverflowState state;
  for (const auto& [id, share] : usage.shares) {
    if (share.is_full()) state.add_full(id);
  }
  const stored::OverflowState before = tenant.overflow ? *tenant.overflow : stored::OverflowState();
  if (std::ranges::equal(state.full(), before.full())) return;
  config_.put(tenant.key_of_overflow(), state);
  for (const std::string& id : state.full()) {
    if (!std::ranges::binary_search(before.full(), id) &&
        !tenant.webhooks.at(id)->skips_when_full())
      report(logger_, LogLevel::error,
             "subscription {}: it has used its share of the overflow, so new events that it would "
             "be owed are refused",
             id);
  }
}

}  // namespace busway::service
