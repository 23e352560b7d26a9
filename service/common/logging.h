#pragma once

#include <fmt/core.h>

#include <busway/options.h>

#include "bus/delivery/log.h"

namespace busway::service {

/// Formats one line and gives it to the logger.
template <class... Arguments>
void report(const Logger& logger, LogLevel level, fmt::format_string<Arguments...> format,
            Arguments&&... arguments) {
  log_line(logger, level, fmt::format(format, std::forward<Arguments>(arguments)...));
}

}  // namespace busway::service
