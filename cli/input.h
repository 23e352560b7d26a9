#pragma once

#include <functional>
#include <string>
#include <vector>

#include <busway/error.h>

#include "bus/event/json_stream.h"

namespace busway::cli {

/// Throws unless each file can be read, so that a mistyped name stops a command before it begins.
void check_readable(const std::vector<std::string>& files);

/// Reads the files, or standard input for none or for "-". `take` gets each event, which lasts only
/// for that call. An Error from the parser or from `take` goes to `on_error` with its file and
/// line, and reading goes on unless that throws.
void read_events(const std::vector<std::string>& files, const JsonStream::Parser& parser,
                 const std::function<void(const Event&)>& take,
                 const std::function<void(const std::string& place, const Error&)>& on_error);

}  // namespace busway::cli
