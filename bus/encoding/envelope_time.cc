// Each accepted layout is split into its parts, which are then read as RFC 3339.

#include "bus/encoding/envelope_time.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <array>

#include "base/fail.h"
#include "base/text.h"
#include "base/time_text.h"

namespace busway {
namespace {

struct TimeParts {
  std::string year, month, day;
  std::string hour, minute, second, fraction;
  /// "am", "pm" or empty.
  std::string half_day;
  std::string zone;
};

// `text` must be in lower case. Returns false if it has none of the accepted layouts.
bool split_time(const std::string& text, TimeParts& t) {
  static const std::string clock = R"((\d\d?):(\d\d)(?::(\d\d)(?:[.,](\d+))?)?(?: ?([ap]m))?)";
  static const std::string zone = R"( *([+-][\d:]+|[a-z][a-z_/]*|))";
  static const std::string weekday = R"((?:(?:mon|tue|wed|thu|fri|sat|sun),? )?)";
  // 2026-06-01 12:00:00.25+00
  static const RE2 year_first(R"((\d{4})-(\d\d)-(\d\d)[t ])" + clock + zone);
  // Mon, 01 Jun 2026 12:00:00 +0000
  static const RE2 day_first(weekday + R"( ?(\d\d?) ([a-z]{3}) (\d{4}) )" + clock + zone);
  // Mon Jun  1 12:00:00 UTC 2026
  static const RE2 year_last(weekday + R"(([a-z]{3}) +(\d\d?) )" + clock + zone + R"( (\d{4}))");
  // Mon  1 Jun 12:00:00 UTC 2026
  static const RE2 british(weekday + R"( ?(\d\d?) ([a-z]{3}) )" + clock + zone + R"( (\d{4}))");
  return RE2::FullMatch(text, year_first, &t.year, &t.month, &t.day, &t.hour, &t.minute, &t.second,
                        &t.fraction, &t.half_day, &t.zone) ||
         RE2::FullMatch(text, day_first, &t.day, &t.month, &t.year, &t.hour, &t.minute, &t.second,
                        &t.fraction, &t.half_day, &t.zone) ||
         RE2::FullMatch(text, year_last, &t.month, &t.day, &t.hour, &t.minute, &t.second,
                        &t.fraction, &t.half_day, &t.zone, &t.year) ||
         RE2::FullMatch(text, british, &t.day, &t.month, &t.hour, &t.minute, &t.second, &t.fraction,
                        &t.half_day, &t.zone, &t.year);
}

// Takes a month's number or short name. Returns 0 for an unknown name.
int month_number(std::string_view month) {
  constexpr auto names = std::to_array<std::string_view>(
      {"jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"});
  const auto* name = std::ranges::find(names, month);
  if (name != names.end()) return static_cast<int>(name - names.begin()) + 1;
  return parse_number<int>(month).value_or(0);
}

// For an hour that the 12-hour clock lacks, this returns 24, which the parser then refuses.
int hour_of_day(const TimeParts& parts) {
  const int hour = parse_number<int>(parts.hour).value_or(24);
  if (parts.half_day.empty()) return hour;
  if (hour < 1 || hour > 12) return 24;
  return hour % 12 + (parts.half_day == "pm" ? 12 : 0);
}

// Common zone names that mean one offset in the tz database. CST, IST and PST mean several. PDT is
// left out with PST, so that a producer does not work in summer and fail in winter.
constexpr auto named_offsets =
    std::to_array<std::pair<std::string_view, std::string_view>>({{"z", "Z"},
                                                                  {"utc", "Z"},
                                                                  {"gmt", "Z"},
                                                                  {"bst", "+01:00"},
                                                                  {"wet", "Z"},
                                                                  {"west", "+01:00"},
                                                                  {"cet", "+01:00"},
                                                                  {"cest", "+02:00"},
                                                                  {"eet", "+02:00"},
                                                                  {"eest", "+03:00"},
                                                                  {"est", "-05:00"},
                                                                  {"edt", "-04:00"},
                                                                  {"mst", "-07:00"},
                                                                  {"mdt", "-06:00"},
                                                                  {"jst", "+09:00"},
                                                                  {"aest", "+10:00"},
                                                                  {"aedt", "+11:00"},
                                                                  {"nzst", "+12:00"},
                                                                  {"nzdt", "+13:00"}});

std::string rfc3339_offset(std::string_view text, std::string zone) {
  for (const auto& [name, offset] : named_offsets) {
    if (zone == name) return std::string(offset);
  }
  if (zone.empty()) {
    refuse("Time {} has no time zone; add Z if it is in UTC, or an offset such as +02:00",
           quote(text));
  }
  if (zone[0] != '+' && zone[0] != '-') {
    refuse(
        "Time {} names a time zone that is unknown or has more than one offset; give the offset, "
        "such as +02:00",
        quote(text));
  }
  if (zone.size() == 3) zone += "00";
  if (zone.size() == 5) zone.insert(3, ":");
  return zone;
}

}  // namespace

Time parse_envelope_time(std::string_view text) {
  if (const auto time = try_parse_time(text)) return *time;
  TimeParts parts;
  if (!split_time(lower_case(trim(text)), parts)) {
    const bool is_number = parse_number<double>(text).has_value();
    refuse("Time must be {}; {} {}", time_rule, quote(text),
           is_number ? "is a number, which could count seconds or milliseconds"
                     : "is not a date with a time of day and an offset");
  }
  const auto time = try_parse_time(fmt::format("{}-{:02}-{:0>2}T{:02}:{}:{:0>2}.{:0<1}{}",
                                               parts.year, month_number(parts.month), parts.day,
                                               hour_of_day(parts), parts.minute, parts.second,
                                               parts.fraction, rfc3339_offset(text, parts.zone)));
  if (!time) {
    refuse("Time {} has a part that is out of range, a leap second, or digits past the nanosecond",
           quote(text));
  }
  return *time;
}

}  // namespace busway
