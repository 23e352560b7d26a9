#pragma once

#include <map>
#include <memory>
#include <string>
#include <thread>

#include "eventing/crew/job.h"
#include "eventing/webhooks/sender.h"

namespace busway::eventing {

/// Keeps the directory fresh, and runs this node's share of the jobs.
class Crew {
 public:
  /// Throws Error.
  Crew(Core& core, Sender& sender);
  Crew(const Crew&) = delete;
  Crew& operator=(const Crew&) = delete;
  /// Gives its jobs time to finish their attempts, and hands them over.
  ~Crew();

  /// Has it look at the directory now. Thread-safe.
  void poke();
  [[nodiscard]] std::size_t nodes() const { return roster_.size(); }

 private:
  void run(const std::stop_token& stop);
  void assign(const ViewPtr& view, bool wake_all);
  void hand_over();

  Core& core_;
  Sender& sender_;
  Roster roster_;
  // A full bus holds the relays' threads, and must hold no others.
  Scheduler deliveries_{16};
  Scheduler relays_{8};
  Scheduler retention_{4};
  /// By their progress keys.
  std::map<std::string, std::shared_ptr<Job>> jobs_;
  ViewPtr assigned_;

  std::mutex mutex_;
  std::condition_variable_any poked_;
  bool is_poked_ = false;
  std::jthread thread_;
};

}  // namespace busway::eventing
