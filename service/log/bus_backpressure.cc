#include "service/log/bus_backpressure.h"

#include "base/pattern.h"
#include "base/thread.h"
#include "bus/delivery/log.h"
#include "service/log/capture_group.h"

namespace busway::service {
namespace {

constexpr auto report_lifetime = 1s;

// Publishers leave the last sixteenth of the stream free, and the next event needs space too.
bool is_too_full_to_publish(const StreamStatus& stream) {
  const std::uint64_t unused = stream.max_bytes / 16;
  return stream.max_bytes > 0 &&
         stream.bytes + unused + std::min<std::uint64_t>(unused, mebibyte) > stream.max_bytes;
}

// Capture ignores the events that the relay publishes.
bool would_be_owed(const NameStatus& group, const Event& event) {
  return group.name != capture_name && (group.tenant.empty() || group.tenant == event.tenant()) &&
         (group.channels.empty() || matches_any(group.channels, event.type()));
}

}  // namespace

BusBackpressure::BusBackpressure(Admin* admin, ConfigCache& config, const Logger& logger)
    : admin_(admin), config_(config), logger_(logger) {
  if (admin == nullptr) {
    blocked_.request_stop();
  } else {
    thread_ = start_thread("busway-bus-full",
                           [this](const std::stop_token& stop) { watch_stream(stop); });
  }
}

void BusBackpressure::refuse_if_blocked(const Event& event) const {
  if (!may_be_blocked_) return;
  const MutexLock lock(mutex_);
  for (const NameStatus& group : groups_) {
    if (group.stream_share < groups_.front().stream_share * 0.9) break;
    if (!would_be_owed(group, event)) continue;
    throw Refusal(
        507, ErrorCode::full,
        fmt::format("the bus is full of events that consumer group {} has not handled, and "
                    "it would be owed this one too; let it catch up, skip its backlog or "
                    "delete it (busway subscribers), or resize the stream (busway status)",
                    quote(group.name)));
  }
  const auto found =
      blocked_channels_.find({std::string(event.tenant()), std::string(event.type())});
  if (found != blocked_channels_.end() && Clock::now() < found->second) {
    throw Refusal(507, ErrorCode::full,
                  fmt::format("the queue of a subscriber to {} is full; let it catch up, or end it",
                              printable(event.type())));
  }
}

std::stop_token BusBackpressure::stop_when_blocked() const {
  const MutexLock lock(mutex_);
  return blocked_.get_token();
}

bool BusBackpressure::is_stream_blocked() const {
  const MutexLock lock(mutex_);
  return !groups_.empty();
}

bool BusBackpressure::is_expendable(const Event& event) const {
  const MutexLock lock(mutex_);
  return !groups_.empty() && std::ranges::none_of(groups_, [&](const NameStatus& group) {
    return would_be_owed(group, event);
  });
}

void BusBackpressure::note_blocked(const Event& event) {
  if (admin_ != nullptr) return;
  const MutexLock lock(mutex_);
  std::erase_if(blocked_channels_,
                [now = Clock::now()](const auto& old) { return old.second < now; });
  blocked_channels_[{std::string(event.tenant()), std::string(event.type())}] =
      deadline_after(report_lifetime);
  may_be_blocked_ = true;
}

void BusBackpressure::watch_stream(const std::stop_token& stop) {
  Clock::time_point last_progress = Clock::now();
  Deadline groups_expire;
  for (std::uint64_t bytes = 0; sleep_until(deadline_after(500ms), stop);) {
    try {
      // During an outage this waits here, where closing the store ends the wait.
      config_.refresh();
      const std::vector<StreamStatus> streams = admin_->streams();
      const bool is_full = !streams.empty() && is_too_full_to_publish(streams.front());
      if (!is_full || streams.front().bytes < bytes) last_progress = Clock::now();
      bytes = is_full ? streams.front().bytes : 0;
      if (Clock::now() - last_progress < patience) {
        set_groups({});
      } else if (Clock::now() > groups_expire) {
        set_groups(admin_->names());
        groups_expire = deadline_after(patience);
      }
    } catch (const Error&) {
      last_progress = Clock::now();
      set_groups({});
    }
  }
}

void BusBackpressure::set_groups(std::vector<NameStatus> groups) {
  std::ranges::sort(groups, std::greater(), &NameStatus::stream_share);
  // If no group has a backlog, the stream is about to be trimmed.
  if (!groups.empty() && groups.front().stream_share == 0) groups.clear();
  if (may_be_blocked_.exchange(!groups.empty()) == groups.empty()) {
    report(logger_, LogLevel::warning, "{}",
           groups.empty() ? "the bus has space again"
                          : fmt::format("the backlog of consumer group {} fills the bus, so the "
                                        "intake refuses the events that it would be owed",
                                        quote(groups.front().name)));
  }
  const MutexLock lock(mutex_);
  if (groups.empty() && !groups_.empty()) blocked_ = {};
  groups_ = std::move(groups);
  if (!groups_.empty()) blocked_.request_stop();
}

}  // namespace busway::service
