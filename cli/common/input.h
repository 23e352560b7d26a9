#pragma once

#include <functional>
#include <string>
#include <vector>

#include <busway/error.h>

#include "bus/event/json_stream.h"

namespace busway::cli {

/// Throws unless each file can be read, so that a mistyped name stops a command before it begins.
void check_readable(const std::vector<std::string>& files);

struct InputLocation {
  /// The file's name, made safe for a terminal.
  std::string_view file;
  std::uint64_t line;

  [[nodiscard]] std::string to_string() const;
};

struct EventListener {
  /// Gets each event. Both arguments are valid only during the call.
  std::function<void(const Event&, const InputLocation&)> on_event;
  /// Gets each Error from the parser or from `on_event`, with its file and line. Reading continues
  /// unless this throws.
  std::function<void(const std::string& location, const Error&)> on_error;
  /// Called before each read, which may wait for a pipe.
  std::function<void()> before_waiting{};
};

/// Reads the files, or standard input if there are none or the name is "-".
void read_events(const std::vector<std::string>& files, const JsonStream::Parser& parser,
                 const EventListener& listener);

}  // namespace busway::cli
