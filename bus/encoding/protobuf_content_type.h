#pragma once

#include <string_view>

#include "base/text.h"

namespace busway {

/// Returns the `type` parameter of application/protobuf, however it is spaced or quoted, or an
/// empty text.
inline std::string_view message_name_in(std::string_view content_type) {
  if (!equal_ignoring_case(trim(take_until(content_type, ';')), "application/protobuf")) return {};
  while (!content_type.empty()) {
    std::string_view parameter = take_until(content_type, ';');
    if (!equal_ignoring_case(trim(take_until(parameter, '=')), "type")) continue;
    parameter = trim(parameter);
    const bool quoted = parameter.size() > 1 && parameter.front() == '"' && parameter.back() == '"';
    return quoted ? parameter.substr(1, parameter.size() - 2) : parameter;
  }
  return {};
}

}  // namespace busway
