#include "service/jobs/cluster_membership.h"

#include "base/crypto.h"
#include "base/uuid.h"
#include "bus/delivery/log.h"

namespace busway::service {
namespace {

constexpr auto beat_interval = 1s;
constexpr auto term_length = 4s;
constexpr auto longest_silence = term_length + 500ms;

}  // namespace

ClusterMembership::ClusterMembership(ConfigCache& config, bool clustered, const Logger& logger,
                                     ClockFunction clock)
    : self(random_token()),
      is_clustered(clustered),
      config_(config),
      logger_(logger),
      clock_(std::move(clock)),
      term_ends_(is_clustered ? Deadline() : no_deadline) {}

bool ClusterMembership::update() {
  if (!is_clustered) return false;
  const std::uint64_t term_before = term_;
  if (const auto began = clock_(); began >= next_beat_) {
    stored::Heartbeat heartbeat;
    heartbeat.set_count(++beats_);
    config_.update("node." + self, [&](const std::string& last) {
      // The heartbeat is gone. Either the others took this node for dead, or the store was lost and
      // its revisions start from 1 again.
      if (last.empty() && term_ > 0) {
        term_ends_ = Deadline();
        config_.invalidate();
      }
      return encode_record(heartbeat);
    });
    if (clock_() >= term_ends_.load()) ++term_;
    term_ends_ = began + term_length;
    next_beat_ = began + beat_interval;
  }
  std::set<std::string> nodes{self};
  for (const auto& [node, silence] : config_.heartbeat_ages()) {
    if (silence < longest_silence) {
      nodes.insert(node);
    } else if (node != self) {
      report(logger_, LogLevel::warning, "the node {} has gone silent; the others take its work",
             node);
      config_.erase("node." + node);
    }
  }
  const MutexLock lock(mutex_);
  return std::exchange(nodes_, nodes) != nodes || term_ != term_before;
}

void ClusterMembership::resign() {
  if (is_clustered) config_.erase("node." + self);
}

bool ClusterMembership::is_alive(const std::string& node) const {
  // A fresh read finds a node that has joined since the last `update`.
  config_.refresh();
  const auto heartbeat_ages = config_.heartbeat_ages();
  const auto found = heartbeat_ages.find(node);
  return found != heartbeat_ages.end() && found->second < longest_silence;
}

bool ClusterMembership::has(const std::string& node) const {
  const MutexLock lock(mutex_);
  return nodes_.contains(node);
}

std::string ClusterMembership::node_for(std::string_view job) const {
  const MutexLock lock(mutex_);
  if (nodes_.size() == 1) return self;
  return *std::ranges::max_element(
      nodes_, {}, [&](const std::string& node) { return sha256(node + std::string(job)); });
}

std::size_t ClusterMembership::size() const {
  const MutexLock lock(mutex_);
  return nodes_.size();
}

}  // namespace busway::service
