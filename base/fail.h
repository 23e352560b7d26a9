#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>
#include <utility>

#include <busway/error.h>

namespace busway {

/// Throws Error with a formatted message.
template <class... Arguments>
[[noreturn, gnu::cold, gnu::noinline]] void fail(ErrorCode code,
                                                 fmt::format_string<Arguments...> format,
                                                 Arguments&&... arguments) {
  throw Error(code, fmt::format(format, std::forward<Arguments>(arguments)...));
}

/// Rejects invalid input: throws Error with ErrorCode::invalid.
template <class... Arguments>
[[noreturn, gnu::cold, gnu::noinline]] void refuse(fmt::format_string<Arguments...> format,
                                                   Arguments&&... arguments) {
  fail(ErrorCode::invalid, format, std::forward<Arguments>(arguments)...);
}

}  // namespace busway
