#pragma once

#include <fmt/core.h>

#include <utility>

#include <busway/options.h>

namespace busway {

void log_line(const Logger& logger, LogLevel level, std::string_view message) noexcept;

/// Formats one line and gives it to the logger.
template <class... Arguments>
void report(const Logger& logger, LogLevel level, fmt::format_string<Arguments...> format,
            Arguments&&... arguments) {
  log_line(logger, level, fmt::format(format, std::forward<Arguments>(arguments)...));
}

template <class... Arguments>
void log(const BusOptions& options, LogLevel level, fmt::format_string<Arguments...> format,
         Arguments&&... arguments) {
  report(options.logger, level, format, std::forward<Arguments>(arguments)...);
}

}  // namespace busway
