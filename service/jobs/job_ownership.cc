#include "service/jobs/job_ownership.h"

namespace busway::service {

namespace {

// A living node may have dropped a job without being able to record that, so the wait is limited.
constexpr auto longest_handover = 13s;

}  // namespace

std::map<std::string, stored::Progress> progress_of(KeyValueStore& progress_store,
                                                    const Tenant& tenant) {
  std::map<std::string, stored::Progress> jobs;
  for (const Record& record : progress_store.changed_since(0, tenant.id)) {
    jobs[record.key.substr(tenant.id.size() + 1)] = decode<stored::Progress>(record.value);
  }
  return jobs;
}

stored::Progress progress_of(KeyValueStore& progress_store, const Tenant& tenant,
                             const std::string& job) {
  return decode_or_default<stored::Progress>(progress_store.get(tenant.key_of_job(job)).value);
}

std::optional<stored::Progress> JobOwnership::try_claim() {
  record_ = store_.get(record_.key);
  auto progress = decode_or_default<stored::Progress>(record_.value);
  if (!membership_.is_clustered) return progress;
  const std::string& owner = progress.owner();
  if (!owner.empty() && owner != membership_.self) {
    if (std::exchange(awaited_owner_, owner) != owner) handover_due_ = clock_() + longest_handover;
    if (membership_.is_alive(owner) && clock_() < handover_due_) return {};
  }
  progress.set_owner(membership_.self);
  save(progress);
  return progress;
}

Deadline JobOwnership::save(const stored::Progress& progress, std::chrono::milliseconds interval,
                            const std::function<void()>& before_saving) {
  if (clock_() < saved_at_ + interval) return saved_at_ + interval;
  if (before_saving) before_saving();
  Record next{record_.key, record_.revision, encode_record(progress)};
  if (next.value == record_.value) return no_deadline;
  const std::optional<std::uint64_t> revision = store_.compare_and_set(next);
  if (!revision) {
    is_lost_ = true;
    fail(ErrorCode::conflict, "another node has taken the job");
  }
  next.revision = *revision;
  record_ = std::move(next);
  saved_at_ = clock_();
  return no_deadline;
}

void JobOwnership::release(stored::Progress progress) {
  progress.clear_owner();
  save(progress);
}

}  // namespace busway::service
