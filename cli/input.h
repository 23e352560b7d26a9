#pragma once

#include <functional>
#include <string>
#include <vector>

#include <busway/error.h>

#include "bus/event/json_stream.h"

namespace busway::cli {

/// Throws unless each file can be read, so that a mistyped name stops a command before it begins.
void check_readable(const std::vector<std::string>& files);

struct Place {
  /// A name fit to print.
  std::string_view file;
  std::uint64_t line;

  [[nodiscard]] std::string to_string() const;
};

struct EventListener {
  /// Both last only for the call.
  std::function<void(const Event&, const Place&)> take;
  /// For an Error from the parser or from `take`, with its file and line. Reading goes on unless
  /// this throws.
  std::function<void(const std::string& place, const Error&)> on_error;
  /// Called before each read, which may wait for a pipe.
  std::function<void()> before_waiting{};
};

/// Reads the files, or standard input for none or for "-".
void read_events(const std::vector<std::string>& files, const JsonStream::Parser& parser,
                 const EventListener& listener);

}  // namespace busway::cli
