#pragma once

#include <cmath>

#include "service/common/unix_time.h"
#include "service/store/records.pb.h"

namespace busway::service {

inline constexpr double rate_window_seconds = 5;

inline double rate_now(const stored::Rate& rate, Millis now = now_millis()) {
  const double seconds = static_cast<double>(std::max<Millis>(now - rate.at(), 0)) / 1000;
  return rate.per_second() * std::exp(-seconds / rate_window_seconds);
}

inline void add_to_rate(stored::Rate& rate, std::uint64_t count) {
  const Millis now = now_millis();
  rate.set_per_second(rate_now(rate, now) + static_cast<double>(count) / rate_window_seconds);
  rate.set_at(now);
}

}  // namespace busway::service
