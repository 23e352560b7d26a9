#include "client/event_stream.h"

#include <utility>

#include "base/text.h"

namespace busway::client {

std::optional<std::uint64_t> EventStream::restart() {
  unparsed_.clear();
  is_gap_ = false;
  return next_seq_;
}

bool EventStream::parse(std::string_view part) {
  unparsed_ += part;
  std::string_view text = unparsed_;
  bool wants_more = true;
  while (wants_more && text.contains('\n')) wants_more = parse_line(take_until(text, '\n'));
  unparsed_.erase(0, unparsed_.size() - text.size());
  return listener_.before_waiting() && wants_more;
}

bool EventStream::parse_line(std::string_view line) {
  has_connected_ = true;
  const auto after = [&](std::string_view prefix) {
    return line.starts_with(prefix) ? line.substr(prefix.size()) : "";
  };
  // A stream opens with an ID and no data, so that it can be resumed before its first event.
  if (line.empty()) next_seq_ = last_id_ + 1;
  last_id_ = parse_number<std::uint64_t>(after("id: ")).value_or(last_id_);
  is_gap_ = is_gap_ || line == "event: gap";
  const std::string_view data = after("data: ");
  if (data.empty()) return true;
  if (std::exchange(is_gap_, false)) {
    listener_.on_gap(data);
    return true;
  }
  next_seq_ = last_id_ + 1;
  return listener_.on_event(data);
}

}  // namespace busway::client
