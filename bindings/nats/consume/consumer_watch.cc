#include "bindings/nats/consume/consumer_watch.h"

#include "bus/delivery/log.h"

namespace busway::nats {

using namespace std::chrono_literals;

bool ConsumerWatch::check(bool consumer_seemed_gone) {
  if (membership_.peer().gap_before != 0) report_gap(membership_.peer().gap_before.exchange(0));
  const std::uint64_t present_generation = generation();
  is_in_doubt_ = is_in_doubt_ || consumer_seemed_gone || present_generation != checked_generation_;
  const auto since = Clock::now() - checked_at_;
  const bool is_due = is_in_doubt_ ? since > 250ms : has_progressed_ && since > 2s;
  if (!is_due || !connections_[0]->connected()) return false;
  GroupMembership::Checked checked;
  if (calls_.attempt(is_in_doubt_ ? 2s : 500ms,
                     [&](const jetstream::Api& api) { checked = membership_.check(api); })) {
    is_in_doubt_ = has_progressed_ = false;
    checked_generation_ = present_generation;
    calls_.forget_last_error();
  }
  checked_at_ = Clock::now();
  if (checked.recreated) {
    log(*member_.config().bus, LogLevel::warning,
        "the consumer of subscriber {} was gone; made it again", quote(member_.config().name));
  }
  if (checked.gap_before != 0) report_gap(checked.gap_before);
  return checked.recreated;
}

void ConsumerWatch::report_gap(std::uint64_t before) {
  const std::string message = fmt::format(
      "missed events before sequence {}: they were trimmed, since it has no consumer group to keep "
      "them for",
      before);
  log(*member_.config().bus, LogLevel::warning, "subscriber {} {}", quote(member_.config().name),
      message);
  member_.workers().runner().set_last_error(message);
  ++gaps_;
}

}  // namespace busway::nats
