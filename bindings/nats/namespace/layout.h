#pragma once

#include <array>
#include <string>
#include <string_view>

namespace busway::nats {

/// Converts a consumer group's name to a form that is valid as a consumer's name and as one token
/// of a subject, and back.
std::string escape_group_name(std::string_view name);
std::string unescape_group_name(std::string_view escaped);

/// Where everything of one namespace lives. `consumer` arguments are escaped names or wildcards.
class Layout {
 public:
  explicit Layout(const std::string& space);

  const std::string name_space;
  const std::string events_stream;
  const std::string dead_stream;
  const std::string state_stream;
  /// These two are optional: they are created on first use.
  const std::string scheduled_stream;
  const std::string parked_stream;

  /// Every stream that the namespace can have.
  [[nodiscard]] std::array<std::string, 5> streams() const {
    return {events_stream, dead_stream, state_stream, scheduled_stream, parked_stream};
  }

  [[nodiscard]] std::string event_subject(std::string_view channel) const;
  [[nodiscard]] std::string event_filter(std::string_view pattern) const;
  /// The same filter with a wildcard for the namespace, for a consumer that has several. When one
  /// channel is trimmed, the server would otherwise move it past its events on the other channels.
  [[nodiscard]] std::string for_any_namespace(std::string_view filter) const {
    return '*' + std::string(filter.substr(name_space.size()));
  }
  /// The channel or pattern that a subject or a filter stands for.
  [[nodiscard]] std::string channel_of(std::string_view subject) const;

  [[nodiscard]] std::string dead_subject(std::string_view consumer) const;
  /// The subject for the rest of a dead letter that is too large for one message.
  [[nodiscard]] std::string dead_part_subject(std::string_view consumer) const {
    return dead_subject(consumer) + ".part";
  }
  /// `kind` is "event" or "part".
  [[nodiscard]] std::string parked_subject(std::string_view consumer, std::string_view kind) const;
  /// records.proto gives the `kind` of each record.
  [[nodiscard]] std::string state_subject(std::string_view kind, std::string_view key) const;
  /// The members of a consumer group talk on these subjects, which no stream stores.
  [[nodiscard]] std::string members_prefix() const { return name_space + ".members."; }
  /// Buses tell each other on these subjects that events are scheduled. No stream stores them.
  [[nodiscard]] std::string notices_prefix() const { return name_space + ".notices."; }

 private:
  const std::string events_prefix_;
};

}  // namespace busway::nats
