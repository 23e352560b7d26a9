#pragma once

#include <array>
#include <string>
#include <string_view>

namespace busway::nats {

/// A subscriber's name as a consumer's name and as one token of a subject, and back.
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

  [[nodiscard]] std::array<std::string, 3> streams() const {
    return {events_stream, dead_stream, state_stream};
  }

  [[nodiscard]] std::string event_subject(std::string_view channel) const;
  [[nodiscard]] std::string event_filter(std::string_view pattern) const;
  /// The channel or pattern that one of those two stands for.
  [[nodiscard]] std::string channel_of(std::string_view subject) const;

  [[nodiscard]] std::string dead_subject(std::string_view consumer) const;
  /// For the rest of a dead letter that is too large for one message.
  [[nodiscard]] std::string dead_part_subject(std::string_view consumer) const {
    return dead_subject(consumer) + ".part";
  }
  /// `kind` is name, position or lease.
  [[nodiscard]] std::string state_subject(std::string_view kind, std::string_view key) const;
  /// Not stored: members of a name talk here.
  [[nodiscard]] std::string members_prefix() const { return name_space + ".members."; }

 private:
  const std::string events_prefix_;
};

}  // namespace busway::nats
