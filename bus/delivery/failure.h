#pragma once

#include <chrono>
#include <optional>
#include <string>

#include <busway/handler.h>

#include "base/text.h"

namespace busway {

/// What a handler's exception asks for.
struct Failure {
  std::string reason;
  bool is_final = false;
  std::optional<std::chrono::milliseconds> delay{};
};

/// Call while an exception is being handled.
inline Failure current_failure() {
  const auto reason_of = [](const std::exception& error) { return printable(error.what(), 2048); };
  try {
    throw;
  } catch (const Reject& rejection) {
    return {reason_of(rejection), true};
  } catch (const RetryAfter& request) {
    return {reason_of(request), false, request.delay()};
  } catch (const std::exception& error) {
    return {reason_of(error)};
  } catch (...) {
    return {"the handler threw something other than a std::exception"};
  }
}

}  // namespace busway
