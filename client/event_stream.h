#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

namespace busway::client {

/// Parses the server-sent events in which the service streams a log. It remembers how far it has
/// read, so that a new connection resumes where the last one stopped.
class EventStream {
 public:
  struct Listener {
    /// Gets each event as a JSON envelope. It returns false to stop reading.
    std::function<bool(std::string_view)> on_event;
    /// Gets a JSON description of events that the log dropped before they could be read.
    std::function<void(std::string_view)> on_gap;
    /// Called when all that has arrived is parsed, and about once a second while nothing arrives.
    /// It returns false to stop reading.
    std::function<bool()> before_waiting;
  };

  /// Without `from_seq`, the stream begins with the next event that is logged.
  EventStream(std::optional<std::uint64_t> from_seq, Listener listener)
      : listener_(std::move(listener)), next_seq_(from_seq) {}

  /// Drops any partial input of the last connection, and returns the Seq to resume from.
  std::optional<std::uint64_t> restart();
  /// Parses the next part of a response. Returns false if the listener asked to stop.
  bool parse(std::string_view part);

  /// Whether any connection has delivered a line yet.
  [[nodiscard]] bool has_connected() const { return has_connected_; }

 private:
  bool parse_line(std::string_view line);

  Listener listener_;
  std::optional<std::uint64_t> next_seq_;
  std::string unparsed_;
  std::uint64_t last_id_ = 0;
  bool is_gap_ = false;
  bool has_connected_ = false;
};

}  // namespace busway::client
