#pragma once

#include <chrono>
#include <compare>
#include <cstdint>
#include <string>
#include <string_view>

namespace busway {

/// An instant in UTC, to the nanosecond, in the years 0000 to 9999. The default value,
/// 0001-01-01T00:00:00Z, means "unset".
class Time {
 public:
  constexpr Time() = default;

  /// `nanos` counts forwards from `seconds` since 1970. Throws Error when either is out of range.
  constexpr Time(std::int64_t seconds, std::uint32_t nanos) : seconds_(seconds), nanos_(nanos) {
    if (seconds < earliest_seconds || seconds > latest_seconds || nanos > 999'999'999) {
      refuse_out_of_range();
    }
  }

  template <class Duration>
  constexpr Time(std::chrono::sys_time<Duration> point)  // NOLINT(*-explicit-*)
      : Time(std::chrono::floor<std::chrono::seconds>(point).time_since_epoch().count(),
             static_cast<std::uint32_t>(std::chrono::duration_cast<std::chrono::nanoseconds>(
                                            point - std::chrono::floor<std::chrono::seconds>(point))
                                            .count())) {}

  static Time now();

  /// Reads RFC 3339 with any offset. Throws Error on anything else, and on what a Time cannot hold
  /// exactly: a leap second, or digits past the nanosecond.
  static Time parse(std::string_view text);

  /// RFC 3339 in UTC, without trailing zeros in the fraction.
  [[nodiscard]] std::string to_string() const;

  /// The same instant for std::chrono. Nanoseconds reach only from 1678 to 2262.
  template <class Duration = std::chrono::nanoseconds>
  [[nodiscard]] constexpr std::chrono::sys_time<Duration> to_chrono() const {
    return std::chrono::sys_time<Duration>(
        std::chrono::floor<Duration>(std::chrono::seconds(seconds_)) +
        std::chrono::floor<Duration>(std::chrono::nanoseconds(nanos_)));
  }

  [[nodiscard]] constexpr std::int64_t seconds() const { return seconds_; }
  [[nodiscard]] constexpr std::uint32_t nanos() const { return nanos_; }
  [[nodiscard]] constexpr bool is_set() const { return seconds_ != unset_seconds || nanos_ != 0; }

  constexpr auto operator<=>(const Time&) const = default;

 private:
  static constexpr std::int64_t earliest_seconds = -62'167'219'200;
  static constexpr std::int64_t unset_seconds = -62'135'596'800;
  static constexpr std::int64_t latest_seconds = 253'402'300'799;

  [[noreturn, gnu::cold]] static void refuse_out_of_range();

  std::int64_t seconds_ = unset_seconds;
  std::uint32_t nanos_ = 0;
};

}  // namespace busway
