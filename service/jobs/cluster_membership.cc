#include "service/jobs/cluster_membership.h"

#include "base/crypto.h"
#include "base/uuid.h"

namespace busway::service {
namespace {

constexpr auto beat_interval = 1s;
constexpr auto term_length = 4s;
constexpr auto longest_silence = term_length + 500ms;

}  // namespace

ClusterMembership::ClusterMembership(Core& core)
    : self(random_token()),
      core_(core),
      term_ends_(core.store->is_shared() ? Deadline() : Deadline::max()) {}

bool ClusterMembership::update() {
  if (!core_.store->is_shared()) return false;
  const std::uint64_t term_before = term_;
  if (const auto began = Clock::now(); began >= next_beat_) {
    stored::Heartbeat heartbeat;
    heartbeat.set_count(++beats_);
    core_.config_cache.rewrite("node." + self, [&](const std::string& last) {
      // This node was taken for dead, or the store was lost and counts from 1 again.
      if (last.empty() && term_ > 0) {
        term_ends_ = Deadline();
        core_.config_cache.start_over();
      }
      return encode(heartbeat);
    });
    if (Clock::now() >= term_ends_.load()) ++term_;
    term_ends_ = began + term_length;
    next_beat_ = began + beat_interval;
  }
  std::set<std::string> nodes{self};
  for (const auto& [node, silence] : core_.config_cache.silences()) {
    if (silence < longest_silence) {
      nodes.insert(node);
    } else if (node != self) {
      core_.log(LogLevel::warning, "the node {} has gone silent; the others take its work", node);
      core_.config_cache.erase("node." + node);
    }
  }
  const std::scoped_lock lock(mutex_);
  return std::exchange(nodes_, nodes) != nodes || term_ != term_before;
}

void ClusterMembership::resign() {
  if (core_.store->is_shared()) core_.config_cache.erase("node." + self);
}

bool ClusterMembership::is_alive(const std::string& node) const {
  // The directory hears of a new node sooner than `update` does.
  const auto silences = core_.config_cache.silences();
  const auto found = silences.find(node);
  return found != silences.end() && found->second < longest_silence;
}

bool ClusterMembership::is_ours(std::string_view job) const {
  const std::scoped_lock lock(mutex_);
  return nodes_.size() == 1 || *std::ranges::max_element(nodes_, {}, [&](const std::string& node) {
           return sha256(node + std::string(job));
         }) == self;
}

std::size_t ClusterMembership::size() const {
  const std::scoped_lock lock(mutex_);
  return nodes_.size();
}

}  // namespace busway::service
