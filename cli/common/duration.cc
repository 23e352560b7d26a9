#include "cli/common/duration.h"

#include <fmt/format.h>

#include <array>

#include "base/text.h"
#include "cli/common/usage_error.h"

namespace busway::cli {
namespace {

using namespace std::chrono_literals;

struct TimeUnit {
  std::string_view suffix;
  std::chrono::milliseconds length;
};
constexpr std::array<TimeUnit, 5> time_units{
    {{"d", 24h}, {"h", 1h}, {"m", 1min}, {"s", 1s}, {"ms", 1ms}}};

}  // namespace

std::chrono::milliseconds parse_duration(std::string_view flag, std::string_view text) {
  text = trim(text);
  const std::size_t digits = std::min(text.find_first_not_of("0123456789."), text.size());
  const auto count = parse_number<double>(text.substr(0, digits));
  const auto* unit = std::ranges::find(time_units, text.substr(digits), &TimeUnit::suffix);
  if (!count || *count > 1e9 || unit == time_units.end()) {
    throw UsageError(
        fmt::format("{}: {} is not a time such as 500ms, 30s, 2m, 8h or 7d", flag, quote(text)));
  }
  return std::chrono::round<std::chrono::milliseconds>(*count * unit->length);
}

std::string format_duration(std::chrono::milliseconds duration) {
  const auto* unit = std::ranges::find_if(
      time_units, [&](const TimeUnit& any) { return duration % any.length == 0ms; });
  return fmt::format("{}{}", duration / unit->length, unit->suffix);
}

}  // namespace busway::cli
