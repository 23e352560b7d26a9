#include "bindings/nats/scheduling/stored_format.h"

#include <fmt/format.h>

#include <busway/bus.h>

#include "base/crypto.h"
#include "base/fail.h"
#include "base/text.h"
#include "bus/encoding/encode.h"

namespace busway::nats {
namespace {

// The number is the version of the format.
constexpr std::string_view time_prefix = "1 at ";
constexpr std::string_view delay_prefix = "1 after ";

std::optional<std::chrono::nanoseconds> nanos_after(std::string_view prefix,
                                                    std::string_view line) {
  if (!line.starts_with(prefix)) return {};
  const auto nanos = parse_number<std::int64_t>(line.substr(prefix.size()));
  if (!nanos || *nanos < 0) return {};
  return std::chrono::nanoseconds(*nanos);
}

std::string place_of(std::string_view subject, std::string_view due_line) {
  return fmt::format("{} {}", subject, due_line);
}

}  // namespace

std::string scheduled_subject(const Layout& layout, std::string_view id, std::string_view tenant) {
  const std::string digest = sha256(fmt::format("{}:{}{}", tenant.size(), tenant, id));
  return fmt::format("{}.scheduled.{}", layout.name_space, hex(digest.substr(0, 16)));
}

std::string format_due_line(const DueTime& due) {
  return fmt::format("{}{}", std::holds_alternative<WallTime>(due) ? time_prefix : delay_prefix,
                     resolve(due, WallTime()).time_since_epoch().count());
}

std::optional<DueTime> parse_due_line(std::string_view line) {
  if (const auto since_1970 = nanos_after(time_prefix, line)) return WallTime(*since_1970);
  const auto delay = nanos_after(delay_prefix, line);
  if (delay && *delay <= max_schedule_delay) return *delay;
  return {};
}

std::string encode_scheduled_event(std::string_view subject, std::string_view due_line,
                                   const Event& event, const StorageCodec& codec) {
  return fmt::format("{}\n{}", due_line,
                     codec.encrypt(std::string(event.protobuf()), place_of(subject, due_line)));
}

ScheduledEvent decode_scheduled_event(const jetstream::StoredMessage& message,
                                      const StorageCodec& codec) {
  const std::string_view data = message.data;
  const std::size_t line_end = data.find('\n');
  const std::optional<DueTime> due = parse_due_line(data.substr(0, line_end));
  if (!due || line_end == std::string_view::npos) {
    fail(ErrorCode::conflict, "the scheduled event has a format that this version cannot read");
  }
  const std::string wire = codec.decode(std::string(data.substr(line_end + 1)),
                                        place_of(message.subject, data.substr(0, line_end)));
  return {resolve(*due, message.time.to_chrono()), owned_copy(view_event(wire))};
}

}  // namespace busway::nats
