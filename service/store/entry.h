#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include <busway/event.h>

#include "service/common/errors.h"
#include "service/common/unix_time.h"

namespace busway::service {

/// One event in a tenant's log. It is stored as one byte for the format, one byte of flags, eight
/// bytes for the time when it was logged, and a busway.v1.Event.
class Entry {
 public:
  enum Flag : std::uint8_t {
    durable = 1,
    /// The event was captured from the bus, so it is not relayed back to the bus.
    captured = 2,
    /// The producer sent no Time, so the service filled it in.
    time_filled = 4,
  };

  Entry(const Event& event, unsigned flags, Millis logged);
  /// Throws Error on a format that this version does not know.
  Entry(std::uint64_t stored_seq, std::string bytes);
  Entry(const Entry&) = delete;
  Entry& operator=(const Entry&) = delete;

  [[nodiscard]] const Event& event() const { return event_; }
  [[nodiscard]] std::string_view bytes() const { return bytes_; }
  [[nodiscard]] bool has(Flag flag) const { return (static_cast<unsigned>(bytes_[1]) & flag) != 0; }
  [[nodiscard]] Millis logged() const;

  /// 0 until it is stored.
  std::uint64_t seq = 0;

 private:
  const std::string bytes_;
  const Event event_;
};

using EntryPtr = std::shared_ptr<const Entry>;
using NewEntry = std::shared_ptr<Entry>;

}  // namespace busway::service
