#pragma once

#include <doctest/doctest.h>

#include <algorithm>
#include <chrono>
#include <functional>
#include <ostream>
#include <string>
#include <string_view>
#include <vector>

#include <busway/error.h>

#include "tests/support/waiting.h"

namespace busway::test {

using namespace std::chrono_literals;
using rig::eventually;
using rig::Stopwatch;
using Strings = std::vector<std::string>;

/// The path of a program of this build.
inline std::string built(const std::string& program) { return BUSWAY_BIN_DIR "/" + program; }

/// The error that the call throws. The test fails when it throws none.
template <class E = Error>
E thrown_by(const std::function<void()>& call) {
  try {
    call();
  } catch (const E& error) {
    return error;
  }
  throw std::logic_error("the call did not throw");
}

inline std::string refusal_of(const std::function<void()>& call) { return thrown_by(call).what(); }

inline bool contains(std::string_view text, std::string_view part) { return text.contains(part); }

/// Checks that the text has each of the parts.
inline void check_mentions(std::string_view text, std::initializer_list<std::string_view> parts) {
  for (const std::string_view part : parts) {
    CHECK_MESSAGE(contains(text, part), "no <", part, "> in <", text.substr(0, 2000), ">");
  }
}

}  // namespace busway::test

template <class T>
struct doctest::StringMaker<std::vector<T>> {
  static String convert(const std::vector<T>& values) {
    String text = toString(values.size()) + " values:";
    for (std::size_t i = 0; i < values.size() && i < 40; ++i)
      text += String(" ") + toString(values[i]);
    return text;
  }
};
