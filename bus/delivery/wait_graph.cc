#include "bus/delivery/wait_graph.h"

#include <set>

#include "base/mutex.h"

namespace busway {
namespace {

struct Graph {
  Mutex mutex;
  std::vector<const DeclaredWait*> waits GUARDED_BY(mutex);
};

// Never destroyed: a bus may be a static, and close after this file's statics have gone.
Graph& graph() {
  static auto* const instance = new Graph;
  return *instance;
}

}  // namespace

DeclaredWait::DeclaredWait(std::vector<const Subscriber*> awaited, Kind kind)
    : awaited_(std::move(awaited)), kind_(kind) {
  if (waiter_ == nullptr) return;
  const MutexLock lock(graph().mutex);
  std::set<const Subscriber*> reached;
  for (std::vector<const Subscriber*> frontier = awaited_; !frontier.empty();) {
    const Subscriber* subscriber = frontier.back();
    frontier.pop_back();
    if (!reached.insert(subscriber).second) continue;
    for (const DeclaredWait* wait : graph().waits) {
      if (wait->waiter_ != subscriber || (kind == Kind::ending && wait->kind_ == Kind::room))
        continue;
      frontier.insert(frontier.end(), wait->awaited_.begin(), wait->awaited_.end());
    }
  }
  deadlocks_ = reached.contains(waiter_);
  if (!deadlocks_) graph().waits.push_back(this);
}

DeclaredWait::~DeclaredWait() {
  if (waiter_ == nullptr) return;
  const MutexLock lock(graph().mutex);
  std::erase(graph().waits, this);
}

}  // namespace busway
