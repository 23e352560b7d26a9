#include "base/pattern.h"
#include "base/text.h"
#include "tests/fuzz/target.h"

namespace busway::fuzz {
namespace {

using Tokens = std::vector<std::string_view>;

bool has_empty(const Tokens& tokens) { return std::ranges::count(tokens, "") > 0; }

bool model_is_pattern(std::string_view text) {
  Tokens tokens = split(text, '.');
  if (tokens.back() == ">") tokens.pop_back();
  std::erase(tokens, "*");
  return is_label(text) && !has_empty(tokens) && std::ranges::none_of(tokens, has_wildcard);
}

bool model_matches(std::string_view pattern, std::string_view name) {
  Tokens wanted = split(pattern, '.');
  const Tokens given = split(name, '.');
  if (wanted.back() == ">") {
    wanted.back() = "*";
    wanted.resize(std::max(wanted.size(), given.size()), "*");
  }
  return !has_empty(given) &&
         std::ranges::equal(wanted, given, [](auto a, auto b) { return a == "*" || a == b; });
}

// Builds a name of that many tokens from the literal tokens of the patterns. Where both patterns
// have a wildcard, it uses a token that neither contains.
std::string witness(std::string_view first, std::string_view second, std::size_t tokens) {
  std::string name;
  while (tokens-- > 0) {
    const std::string_view a = take_until(first, '.');
    const std::string_view b = take_until(second, '.');
    const auto is_plain = [](auto token) { return !token.empty() && !has_wildcard(token); };
    const std::string_view fallback = is_plain(b) ? b : "\n";
    name.append(is_plain(a) ? a : fallback).append(tokens > 0 ? "." : "");
  }
  return name;
}

void check_pair(std::string_view a, std::string_view b) {
  const std::size_t length = split(b, '.').size();
  const std::size_t longest = std::max(length, split(a, '.').size());
  const std::string common = witness(a, b, longest);
  expect(overlap(a, b) == (model_matches(a, common) && model_matches(b, common)));
  const bool takes_longer = !b.ends_with('>') || model_matches(a, witness(b, "", longest + 1));
  expect(covers(a, b) == (takes_longer && model_matches(a, witness(b, "", length))));
  const std::string both = generalize(a, b);
  expect(model_is_pattern(both) && covers(both, a) && covers(both, b));
}

// The input is a pattern, a line end, and either a name or a second pattern.
void check_patterns(std::string_view input) {
  const std::string_view pattern = take_until(input, '\n');
  const bool is_pattern = is_accepted([&] { check_pattern(pattern); });
  expect(is_pattern == model_is_pattern(pattern));
  if (!is_pattern) return;
  expect(matches(pattern, input) == model_matches(pattern, input));
  if (model_is_pattern(input)) check_pair(pattern, input);
}

Seeds pattern_seeds() { return {"a.*.>\na.b.c.d", "*.é\na.>", ">\na..b", "a.b\n*.*", "*\n>"}; }

}  // namespace

const Target patterns{"patterns", check_patterns, pattern_seeds};

}  // namespace busway::fuzz
