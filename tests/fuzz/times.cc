#include <re2/re2.h>

#include <ctime>

#include "base/text.h"
#include "tests/fuzz/target.h"

namespace busway::fuzz {
namespace {

// The reference implementation: a regular expression checks the syntax, and the C library the
// calendar.
std::optional<Time> model_time(std::string_view text) {
  static const RE2 syntax(R"((\d{4})-(\d\d)-(\d\d)[Tt]([01]\d|2[0-3]):([0-5]\d):([0-5]\d))"
                          R"((?:\.(\d{1,9})0*)?(?:[Zz]|([+-])([01]\d|2[0-3]):([0-5]\d)))");
  std::tm parts{};
  std::string fraction;
  std::string sign;
  std::string hours;
  std::string minutes;
  if (!RE2::FullMatch({text.data(), text.size()}, syntax, &parts.tm_year, &parts.tm_mon,
                      &parts.tm_mday, &parts.tm_hour, &parts.tm_min, &parts.tm_sec, &fraction,
                      &sign, &hours, &minutes)) {
    return {};
  }
  parts.tm_year -= 1900;
  const int month = --parts.tm_mon;
  const std::int64_t local = timegm(&parts);
  if (parts.tm_mon != month) return {};
  const int offset = sign.empty() ? 0 : std::stoi(hours) * 3600 + std::stoi(minutes) * 60;
  fraction.resize(9, '0');
  return unless_refused(
      [&] { return Time(sign == "-" ? local + offset : local - offset, std::stoi(fraction)); });
}

void check_time(std::string_view text) {
  const auto time = unless_refused([&] { return Time::parse(text); });
  expect(time == model_time(text));
  if (time) expect(model_time(time->to_string()) == time);
}

Seeds time_seeds() {
  return {"2026-06-01T12:00:00Z", "2024-02-29t23:59:59.123456789000z", "0000-01-01T00:00:00-00:01",
          "9999-12-31T23:59:59.5+23:59", "1900-02-28T00:00:00.000000001Z"};
}

}  // namespace

const Target times{"times", check_time, time_seeds};

}  // namespace busway::fuzz
