#pragma once

#include <map>
#include <set>

#include "tests/common/world.h"

namespace busway::test {

/// An event whose ID is its number, and whose subject is the key.
inline Event keyed(int number, std::string_view key, std::string_view channel = "a",
                   std::size_t bytes = 0) {
  return Event({.id = std::to_string(number), .type = channel, .subject = key},
               Bytes{.data = std::string(bytes, 'x')});
}

/// Event n has the key "k<n % keys>". Each key's events alternate between the channels "a" and "b".
inline std::vector<Event> keyed_range(int first, int last, int keys) {
  std::vector<Event> events;
  for (int i = first; i < last; ++i) {
    events.push_back(keyed(i, "k" + std::to_string(i % keys), i / keys % 2 == 0 ? "a" : "b"));
  }
  return events;
}

inline std::string subject_key(const Event& event) { return std::string(event.subject()); }

/// Watches handlers for two calls at once on one subject, and for a subject's events out of order.
class KeyOrder {
 public:
  void begin(const Event& event) {
    const std::scoped_lock lock(mutex_);
    if (!open_.insert(subject_key(event)).second) faults_.push_back("overlap at " + id_of(event));
    most_open_ = std::max(most_open_, open_.size());
  }

  void end(const Event& event, bool is_handled = true) {
    const std::scoped_lock lock(mutex_);
    open_.erase(subject_key(event));
    if (!is_handled) return;
    const int number = std::stoi(id_of(event));
    int& last = last_.try_emplace(subject_key(event), -1).first->second;
    if (number <= last) faults_.push_back(id_of(event) + " after " + std::to_string(last));
    last = number;
    handled.add(event.id());
  }

  /// A handler that takes this long, and also adds each ID to `own`.
  [[nodiscard]] Handler handler(std::chrono::microseconds pace = {}, Record* own = nullptr) {
    return on({}, [this, pace, own](const Event& event) {
      begin(event);
      std::this_thread::sleep_for(pace);
      if (own != nullptr) own->add(event.id());
      end(event);
    });
  }

  /// Checks that the events [0, count) were each handled once, in order and one at a time by key.
  void check(int count) const {
    const std::scoped_lock lock(mutex_);
    CHECK(faults_ == Strings());
    CHECK(handled.sorted() == ids_of(0, count));
  }

  /// The most keys that were being handled at one time.
  [[nodiscard]] std::size_t most_open() const {
    const std::scoped_lock lock(mutex_);
    return most_open_;
  }

  Record handled;

 private:
  static std::string id_of(const Event& event) { return std::string(event.id()); }

  mutable std::mutex mutex_;
  std::set<std::string> open_;
  std::map<std::string, int> last_;
  std::size_t most_open_ = 0;
  Strings faults_;
};

/// Handlers for which every subject that begins with "bad" fails until `is_repaired`.
struct BadKeys {
  [[nodiscard]] Handler handler(std::chrono::milliseconds wait = 1h) {
    return on({}, [this, wait](const Event& event, const Delivery& delivery) {
      if (!event.subject().starts_with("bad")) {
        good.add(event.id());
        return;
      }
      const bool fails = !is_repaired;
      attempts.add(std::string(event.id()) + '#' + std::to_string(delivery.attempt));
      if (fails) throw RetryAfter(wait, "the account is locked");
      repaired.add(event.id());
    });
  }

  std::atomic<bool> is_repaired = false;
  Record good;
  /// Every call for a bad subject, as ID#ATTEMPT.
  Record attempts;
  Record repaired;
};

/// Waits until the group, as a Bus or an Admin reports it, has exactly this many parked events.
template <class Source>
[[nodiscard]] bool comes_to_park(Source& source, std::string_view group, std::uint64_t events) {
  return eventually([&] {
    std::uint64_t parked = 0;
    for (const ParkedKey& key : source.parked_keys(group)) parked += key.events;
    return parked == events;
  });
}

}  // namespace busway::test
