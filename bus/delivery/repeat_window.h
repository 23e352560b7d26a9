#pragma once

#include <cstdint>
#include <list>
#include <mutex>
#include <string>
#include <string_view>
#include <unordered_map>

#include <busway/event.h>
#include <busway/options.h>

#include "base/mutex.h"

namespace busway {

/// Remembers the most recent events by ID or by natural key. Thread-safe.
class RepeatWindow {
 public:
  RepeatWindow(Repeats kind, std::size_t size) : kind_(kind), size_(size) {}

  /// False when the event repeats one in the window.
  bool admit(const Event& event);
  /// For an admitted event that was not handled after all, so that it may come again.
  void forget(const Event& event);

 private:
  [[nodiscard]] std::string key_of(const Event& event) const;

  const Repeats kind_;
  const std::size_t size_;
  Mutex mutex_;
  std::list<std::string> oldest_first_ GUARDED_BY(mutex_);
  std::unordered_map<std::string_view, std::list<std::string>::iterator> index_ GUARDED_BY(mutex_);
};

}  // namespace busway
