#pragma once

#include <fmt/core.h>

#include <utility>

#include <busway/options.h>

namespace busway {

void log_line(const Logger& logger, LogLevel level, std::string_view message) noexcept;

template <class... Arguments>
void log(const BusOptions& options, LogLevel level, fmt::format_string<Arguments...> format,
         Arguments&&... arguments) {
  log_line(options.logger, level, fmt::format(format, std::forward<Arguments>(arguments)...));
}

}  // namespace busway
