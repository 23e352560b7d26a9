#include "base/pattern.h"

#include "base/fail.h"
#include "base/text.h"

namespace busway {

void check_pattern(std::string_view pattern) {
  if (!is_label(pattern)) refuse("a pattern must be UTF-8 without control characters");
  const auto tokens = split(pattern, '.');
  for (const std::string_view& token : tokens) {
    if (token.empty()) refuse("the pattern {} has an empty token", quote(pattern));
    const bool is_wildcard = token == "*" || (token == ">" && &token == &tokens.back());
    if (!is_wildcard && has_wildcard(token)) {
      refuse("in the pattern {}, * must be a whole token, and > the whole last one",
             quote(pattern));
    }
  }
}

bool matches(std::string_view pattern, std::string_view name) {
  // Unlike a channel, an event's subject may have empty tokens. NATS has no such subjects.
  if (name.ends_with('.')) return false;
  while (!pattern.empty() && !name.empty()) {
    if (name.starts_with('.')) return false;
    const std::string_view wanted = take_until(pattern, '.');
    if (wanted == ">") return !name.contains("..");
    if (take_until(name, '.') != wanted && wanted != "*") return false;
  }
  return pattern.empty() && name.empty();
}

bool matches_any(std::span<const std::string> patterns, std::string_view name) {
  return std::ranges::any_of(patterns,
                             [&](const std::string& pattern) { return matches(pattern, name); });
}

bool covers(std::string_view wide, std::string_view narrow) {
  while (!wide.empty() && !narrow.empty()) {
    const std::string_view outer = take_until(wide, '.');
    const std::string_view inner = take_until(narrow, '.');
    if (outer == ">") return true;
    if (inner == ">" || (outer != "*" && outer != inner)) return false;
  }
  return wide.empty() && narrow.empty();
}

bool overlap(std::string_view a, std::string_view b) {
  while (!a.empty() && !b.empty()) {
    const std::string_view x = take_until(a, '.');
    const std::string_view y = take_until(b, '.');
    if (x == ">" || y == ">") return true;
    if (x != y && x != "*" && y != "*") return false;
  }
  return a.empty() && b.empty();
}

std::string generalize(std::string_view a, std::string_view b) {
  std::string result;
  while (true) {
    const std::string_view x = take_until(a, '.');
    const std::string_view y = take_until(b, '.');
    if (x == ">" || y == ">" || a.empty() != b.empty()) return result + ">";
    result += x == y ? x : "*";
    if (a.empty()) return result;
    result += '.';
  }
}

}  // namespace busway
