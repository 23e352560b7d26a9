#include "service/store/store_lock.h"

#include "base/uuid.h"
#include "service/store/codec.h"

namespace busway::service {
namespace {

constexpr auto longest_hold = 4s;
// The difference from `longest_hold` lets the holder's last request arrive or be lost.
constexpr auto abandoned_after = 10s;

}  // namespace

StoreLock::StoreLock(KeyValueStore& progress_store, const std::string& name,
                     const std::stop_token& stop)
    : store_(progress_store), record_{"lock." + name} {
  stored::Progress holder;
  holder.set_owner(random_token());
  record_.value = encode_record(holder);
  const CallContext context{deadline_after(2 * abandoned_after), stop};
  for (auto seen_at = Clock::now();;) {
    if (record_.revision == 0 || Clock::now() - seen_at > abandoned_after) {
      deadline_ = deadline_after(longest_hold);
      if (const auto revision = store_.compare_and_set(record_)) {
        record_.revision = *revision;
        return;
      }
    }
    if (!context.pause(5ms)) fail(ErrorCode::unavailable, "another node keeps the lock {}", name);
    const std::uint64_t revision = store_.get(record_.key).revision;
    if (std::exchange(record_.revision, revision) != revision) seen_at = Clock::now();
  }
}

StoreLock::~StoreLock() {
  try {
    if (!is_abandoned_) store_.purge(record_);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
    // The next node to want the lock takes it as abandoned.
  }
}

}  // namespace busway::service
