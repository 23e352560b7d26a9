#pragma once

#include <string>

#include "base/clock.h"
#include "service/store/store.h"

namespace busway::service {

/// A lock that all nodes share, for brief and rare work. It is held for as long as this object
/// exists. A node that dies or stalls with the lock loses it some time after `deadline`.
class StoreLock {
 public:
  /// Waits for the lock. Throws Error.
  StoreLock(KeyValueStore& progress_store, const std::string& name,
            const std::stop_token& stop = {});
  StoreLock(const StoreLock&) = delete;
  StoreLock& operator=(const StoreLock&) = delete;
  ~StoreLock();

  /// The holder must begin no change after this.
  [[nodiscard]] Deadline deadline() const { return deadline_; }
  /// Leaves the lock to expire instead of releasing it, because a change may still be under way.
  void abandon() { is_abandoned_ = true; }

 private:
  KeyValueStore& store_;
  Record record_;
  Deadline deadline_;
  bool is_abandoned_ = false;
};

}  // namespace busway::service
