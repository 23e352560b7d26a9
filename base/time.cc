#include <array>

#include <busway/time.h>

#include "base/fail.h"
#include "base/text.h"
#include "base/time_text.h"

namespace busway {
namespace {

using std::chrono::sys_seconds;

// Whether the text has a digit wherever the layout has a 0, and its other characters elsewhere.
bool fits(std::string_view text, std::string_view layout) {
  return std::ranges::equal(text, layout, [](char c, char wanted) {
    return wanted == '0' ? is_digit(c) : lower_case(c) == wanted;
  });
}

unsigned number_at(std::string_view text, std::size_t start, std::size_t digits) {
  unsigned value = 0;
  for (std::size_t i = start; i < start + digits; ++i) value = value * 10 + (text[i] - '0');
  return value;
}

std::optional<std::uint32_t> take_fraction(std::string_view& text) {
  if (!text.starts_with('.')) return 0;
  std::uint32_t nanos = 0;
  std::size_t end = 1;
  for (; end < text.size() && is_digit(text[end]); ++end) {
    if (end <= 9) {
      nanos = nanos * 10 + (text[end] - '0');
    } else if (text[end] != '0') {
      return {};
    }
  }
  if (end == 1) return {};
  for (std::size_t place = end; place <= 9; ++place) nanos *= 10;
  text.remove_prefix(end);
  return nanos;
}

std::optional<std::chrono::minutes> parse_offset(std::string_view text) {
  if (fits(text, "z")) return std::chrono::minutes(0);
  if (!fits(text, "+00:00") && !fits(text, "-00:00")) return {};
  const unsigned hours = number_at(text, 1, 2);
  const unsigned minutes = number_at(text, 4, 2);
  if (hours > 23 || minutes > 59) return {};
  const std::chrono::minutes offset(hours * 60 + minutes);
  return text[0] == '-' ? -offset : offset;
}

void put_digits(char* start, std::size_t digits, std::uint32_t value) {
  for (std::size_t i = digits; i > 0; --i, value /= 10) {
    start[i - 1] = static_cast<char>('0' + value % 10);
  }
}

}  // namespace

std::optional<Time> try_parse_time(std::string_view text) {
  using namespace std::chrono;
  constexpr std::string_view layout = "0000-00-00t00:00:00";
  if (!fits(text.substr(0, layout.size()), layout)) return {};
  const year_month_day date(year(static_cast<int>(number_at(text, 0, 4))),
                            month(number_at(text, 5, 2)), day(number_at(text, 8, 2)));
  const hours hour(number_at(text, 11, 2));
  const minutes minute(number_at(text, 14, 2));
  const seconds second(number_at(text, 17, 2));
  text.remove_prefix(layout.size());
  const auto nanos = take_fraction(text);
  const auto offset = parse_offset(text);
  if (!nanos || !offset || !date.ok() || hour > 23h || minute > 59min || second > 59s) return {};
  const sys_seconds instant = sys_days(date) + hour + minute + second - *offset;
  if (instant < sys_days(0y / 1 / 1) || instant >= sys_days(10'000y / 1 / 1)) return {};
  return Time(instant.time_since_epoch().count(), *nanos);
}

void append_time(std::string& out, Time time) {
  const sys_seconds instant{std::chrono::seconds(time.seconds())};
  const auto midnight = std::chrono::floor<std::chrono::days>(instant);
  const std::chrono::year_month_day date(midnight);
  const auto second_of_day = static_cast<std::uint32_t>((instant - midnight).count());
  auto text = std::to_array("0000-00-00T00:00:00.000000000");
  put_digits(text.data(), 4, static_cast<int>(date.year()));
  put_digits(&text[5], 2, static_cast<unsigned>(date.month()));
  put_digits(&text[8], 2, static_cast<unsigned>(date.day()));
  put_digits(&text[11], 2, second_of_day / 3600);
  put_digits(&text[14], 2, second_of_day / 60 % 60);
  put_digits(&text[17], 2, second_of_day % 60);
  put_digits(&text[20], 9, time.nanos());
  std::size_t size = time.nanos() == 0 ? 19 : 29;
  while (size > 19 && text[size - 1] == '0') --size;
  text[size] = 'Z';
  out.append(text.data(), size + 1);
}

Time Time::now() {
  timespec now{};
  clock_gettime(CLOCK_REALTIME, &now);
  return {now.tv_sec, static_cast<std::uint32_t>(now.tv_nsec)};
}

Time Time::parse(std::string_view text) {
  const auto time = try_parse_time(text);
  if (!time) refuse("{} is not {}", quote(text), time_rule);
  return *time;
}

std::string Time::to_string() const {
  std::string text;
  append_time(text, *this);
  return text;
}

void Time::refuse_out_of_range() {
  refuse("a time must lie in the years 0000 to 9999, with at most 999,999,999 nanoseconds");
}

}  // namespace busway
