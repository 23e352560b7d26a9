#pragma once

#include <doctest/doctest.h>

#include <optional>
#include <string>

#include "tests/support/scratch.h"

namespace busway::test {

/// A path among the outside test sets. Without them it is empty, and ctest shows the test as
/// skipped.
inline std::optional<std::string> test_data(const std::string& path) {
  const std::string folder = rig::environment("BUSWAY_TEST_DATA");
  if (!folder.empty()) return folder + "/" + path;
  MESSAGE("SKIPPED: BUSWAY_TEST_DATA is not set");
  return {};
}

}  // namespace busway::test
