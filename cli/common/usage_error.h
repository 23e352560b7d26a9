#pragma once

#include <stdexcept>

#include <busway/error.h>

namespace busway::cli {

/// The command line itself is wrong. Any other exception makes the program exit with status 1.
class UsageError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

inline constexpr int usage_error_status = 2;

/// Runs a check of the arguments, and turns its Error into a UsageError.
template <class Function>
void check_usage(Function check) {
  try {
    check();
  } catch (const Error& error) {
    throw UsageError(error.what());
  }
}

}  // namespace busway::cli
