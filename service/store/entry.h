#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include <busway/event.h>

#include "service/common.h"

namespace busway::service {

/// One event of a tenant's log. Stored, it is a byte for the format, a byte of marks, the time of
/// logging in eight bytes, and a busway.v1.Event.
class Entry {
 public:
  enum Mark : std::uint8_t {
    durable = 1,
    /// It came from the bus, and does not go back there.
    captured = 2,
    /// Its producer gave it no Time.
    time_filled = 4,
  };

  Entry(const Event& event, unsigned marks, Millis logged);
  /// Throws Error on a format that this version does not know.
  Entry(std::uint64_t place, std::string bytes);
  Entry(const Entry&) = delete;
  Entry& operator=(const Entry&) = delete;

  [[nodiscard]] const Event& event() const { return event_; }
  [[nodiscard]] std::string_view bytes() const { return bytes_; }
  [[nodiscard]] bool has(Mark mark) const { return (static_cast<unsigned>(bytes_[1]) & mark) != 0; }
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
