#include "bus/event/json_stream.h"

#include "tests/unit/generators.h"

namespace busway::test {
namespace {

// Each value's line and compact text, or its line and "!" with the refusal.
Strings split_up(std::string_view text, std::size_t bytes_per_read) {
  JsonStream stream(
      [&](std::span<char> buffer) {
        const std::size_t size = text.copy(buffer.data(), std::min(buffer.size(), bytes_per_read));
        text.remove_prefix(size);
        return size;
      },
      [](std::string_view value) { return Event({.type = "a"}, Json{value}); });
  Strings results;
  while (results.size() < 100) {
    try {
      const auto event = stream.next();
      if (!event) break;
      results.push_back(std::to_string(stream.line()) + " " + event->payload_json());
    } catch (const Error& error) {
      results.push_back(std::to_string(stream.line()) + " !" + error.what());
    }
  }
  return results;
}

void check_split(std::string_view text, const Strings& expected) {
  for (const std::size_t bytes_per_read : {1, 7, 100'000}) {
    CAPTURE(std::string(text));
    Strings results = split_up(text, bytes_per_read);
    for (std::size_t i = 0; i < std::min(results.size(), expected.size()); ++i) {
      if (contains(expected[i], "!") && results[i].starts_with(expected[i]))
        results[i] = expected[i];
    }
    CHECK(results == expected);
  }
}

}  // namespace

TEST_CASE("a stream accepts the usual layouts of JSON files") {
  check_split("", {});
  check_split(" \r\n\n[]\n", {});
  check_split("{\"a\":1}\n{\"a\":2}", {"1 {\"a\":1}", "2 {\"a\":2}"});
  check_split("\xEF\xBB\xBF{}\r\n\r\n\t {} \r\n\xEF\xBB\xBF{}\n", {"1 {}", "3 {}", "4 {}"});
  check_split("{}{} {}\n{}\n", {"1 {}", "1 {}", "1 {}", "2 {}"});
  check_split("{\n \"a\": [\n{\"b\": \"}\\\"\"},\n{}\n ],\n\"c\":\n{}\n}\n{}",
              {R"(1 {"a":[{"b":"}\""},{}],"c":{}})", "9 {}"});
  check_split("[\n {},\n {\n}\n]\n", {"2 {}", "3 {}"});
  check_split("[1,\"a,]\",[2], null]\n7", {"1 1", "1 \"a,]\"", "1 [2]", "1 null", "2 7"});
}

TEST_CASE("a broken value is reported at its line and the next value is still read") {
  check_split("{}\n{\"a\":1\n{}\n", {"1 {}", "2 !", "3 {}"});
  check_split("{\"a\":\"b\n{}\n", {"1 !", "2 {}"});
  check_split("{\"a\":\n{}\n{}\n", {"1 !", "3 {}"});
  check_split("hello there\n{}\n", {"1 !", "1 !", "2 {}"});
  check_split("[{} {}]", {"1 {}", "1 !a comma is missing"});
  check_split("[{},\n]", {"1 {}", "2 !the array has a comma"});
  check_split("[{}\n", {"1 {}", "1 !the array is not closed"});
  check_split("\xFF\xFE{", {"1 !the text is UTF-16"});
  check_split(std::string_view("{\0}\0", 4), {"1 !the text is UTF-16"});
}

TEST_CASE("a value that never ends is refused at the size limit") {
  std::size_t given = 0;
  JsonStream stream(
      [&](std::span<char> buffer) {
        std::ranges::fill(buffer, '{');
        given += buffer.size();
        return buffer.size();
      },
      Event::from_json);
  CHECK(thrown_by([&] { stream.next(); }).code() == ErrorCode::too_large);
  CHECK(given < 20 * max_event_bytes);
  CHECK(!stream.next());
}

}  // namespace busway::test
