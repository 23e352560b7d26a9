#include <set>
#include <thread>

#include "base/clock.h"
#include "base/pattern.h"
#include "base/text.h"
#include "base/thread.h"
#include "base/uuid.h"
#include "bindings/nats/group_state/consumer_groups.h"
#include "bindings/nats/namespace/address.h"
#include "bus/encoding/event_clock.h"
#include "tests/common/checks.h"
#include "tests/unit/generators.h"

namespace busway::test {
namespace {

std::string any_name() { return any_dotted({"a", "b", "c"}); }
std::string any_pattern() { return any_dotted({"a", "b", "*"}, true); }

}  // namespace

TEST_CASE("a wait without a deadline does not end by itself") {
  std::stop_source stop;
  std::atomic<bool> has_returned = false;
  const std::jthread waiter = start_thread("test-waiter", [&] {
    sleep_until(no_deadline, stop.get_token());
    has_returned = true;
  });
  CHECK_FALSE(eventually([&] { return has_returned.load(); }, 50ms));
  stop.request_stop();
}

TEST_CASE("times are read with any offset and written in UTC") {
  for (const auto& [text, utc] :
       {std::pair("2026-06-01T12:00:00Z", "2026-06-01T12:00:00Z"),
        {"2026-06-01t18:31:00+01:00", "2026-06-01T17:31:00Z"},
        {"2026-01-01T00:00:00.120-23:59", "2026-01-01T23:59:00.12Z"},
        {"1969-12-31T23:59:59.999999999000z", "1969-12-31T23:59:59.999999999Z"},
        {"2024-02-29T00:00:00-00:00", "2024-02-29T00:00:00Z"},
        {"0000-01-01T00:00:00Z", "0000-01-01T00:00:00Z"},
        {"9999-12-31T23:59:59Z", "9999-12-31T23:59:59Z"}}) {
    CHECK(Time::parse(text).to_string() == utc);
  }
  CHECK(Time::parse("1970-01-01T00:00:01.5Z").to_chrono().time_since_epoch() == 1500ms);
  CHECK((Time(std::chrono::sys_time<std::chrono::milliseconds>(-1ms)) == Time(-1, 999'000'000)));
  CHECK(!Time::parse("0001-01-01T00:00:00Z").is_set());
}

TEST_CASE("what is not an exact RFC 3339 time is refused") {
  for (const char* text :
       {"", "2026-06-01", "2026-06-01T12:00:00", "2026-06-01T12:00Z", "2026-06-01 12:00:00Z",
        "2026-06-01T12:00:00GMT", "2026-06-01T12:00:00-07:00[America/Los_Angeles]",
        "2026-02-29T00:00:00Z", "2026-06-01T24:00:00Z", "2026-06-30T23:59:60Z",
        "2026-06-01T12:00:00.Z", "2026-06-01T12:00:00.0000000001Z", "2026-06-01T12:00:00+24:00",
        "9999-12-31T23:59:59-01:00", "0000-01-01T00:00:00+00:01"}) {
    check_mentions(refusal_of([&] { Time::parse(text); }), {"RFC 3339"});
  }
  CHECK_THROWS_AS(Time(0, 1'000'000'000), Error);
}

TEST_CASE("a time is unchanged after formatting and parsing") {
  check_property([] {
    const Time time = any_time();
    RC_ASSERT(Time::parse(time.to_string()) == time);
  });
}

TEST_CASE("the event clock never goes back and stays with the system clock") {
  auto last = event_clock_now().to_chrono();
  int wrong = 0;
  for (int round = 0; round < 2000; ++round) {
    const auto before = Time::now().to_chrono();
    for (int i = 0; i < round % 500; ++i) {
      const auto now = event_clock_now().to_chrono();
      wrong += now < std::exchange(last, now) || now < before - 20us ? 1 : 0;
    }
    wrong += last > Time::now().to_chrono() + 20us ? 1 : 0;
  }
  CHECK(wrong == 0);
}

TEST_CASE("IDs are UUIDv7 and differ within a millisecond and between threads") {
  const Time now(0x0197A2B46E1DLL / 1000, 0x0197A2B46E1DLL % 1000 * 1'000'000);
  Strings ids;
  const auto make = [&] {
    for (int i = 0; i < 70'000; ++i) ids.emplace_back(next_uuid(now));
  };
  make();
  CHECK(std::ranges::is_sorted(ids));
  start_thread("test-make-ids", make).join();
  CHECK(std::set(ids.begin(), ids.end()).size() == ids.size());
  CHECK(std::ranges::all_of(ids, [](const std::string& id) {
    return id.size() == 36 && id.starts_with("0197a2b4-6e1d-7") &&
           contains("89ab", id.substr(19, 1)) &&
           id.find_first_not_of("0123456789abcdef-") == std::string::npos;
  }));
}

TEST_CASE("the text checks are right for every byte value at every offset") {
  int wrong = 0;
  for (std::size_t size = 1; size < 70; ++size) {
    for (std::size_t position = 0; position < size; ++position) {
      for (int byte = 0; byte < 256; ++byte) {
        std::string text(size, 'a');
        text[position] = static_cast<char>(byte);
        std::string copy(size, '\0');
        copy_bytes(text, copy.data());
        std::string json;
        append_json_string(json, text);
        const bool escaped = byte < 0x20 || byte == '"' || byte == '\\';
        const bool right = is_utf8(text) == (byte < 0x80) && copy == text &&
                           is_label(text) == (byte >= 0x20 && byte < 0x7F) &&
                           same_bytes(text, std::string(size, 'a')) == (byte == 'a') &&
                           (json.size() > size + 2) == escaped;
        wrong += right ? 0 : 1;
      }
    }
  }
  CHECK(wrong == 0);
  CHECK(is_label("é😀"));
  CHECK(!is_label("\xC2\x9B"));
  CHECK(printable("é\x1B[2J\xC2\x9B\xF0\x9F") == R"(é\x1b[2J\xc2\x9b\xf0\x9f)");
}

TEST_CASE("base64 is strict") {
  CHECK(base64_encode(std::string_view("\0\1\xFF", 3)) == "AAH/");
  CHECK((base64_decode("QQ==") == "A"));
  for (const char* text :
       {"QQ", "Q===", "QQ=Q", "=QQQ", "QQ==QQ==", "    QQ==", "QUJD    ", "QU-_", "QUJD----"}) {
    CHECK_MESSAGE(!base64_decode(text), std::string(text));
  }
  check_property([] {
    const auto bytes = *rc::gen::arbitrary<std::string>();
    RC_ASSERT(base64_decode(base64_encode(bytes)).value_or("?") == bytes);
  });
}

TEST_CASE("covering and overlapping and generalizing agree with matching") {
  check_property([] {
    const std::vector patterns{any_pattern(), any_pattern(), any_pattern()};
    const std::string& a = patterns[0];
    const std::string& b = patterns[1];
    const auto cover = nats::disjoint_cover(patterns);
    for (int i = 0; i < 30; ++i) {
      const std::string name = any_name();
      RC_ASSERT(!(covers(a, b) && matches(b, name)) || matches(a, name));
      RC_ASSERT(!(matches(a, name) && matches(b, name)) || overlap(a, b));
      const auto takers =
          std::ranges::count_if(cover, [&](const auto& filter) { return matches(filter, name); });
      RC_ASSERT(takers <= 1);
      RC_ASSERT(takers == 1 || !matches_any(patterns, name));
    }
  });
}

TEST_CASE("escaped names and subjects are legal for NATS and can be read back") {
  const nats::Layout layout("ns");
  check_property([&] {
    const std::string text = any_text(1, /*printable=*/true);
    const std::string name = nats::escape_group_name(text);
    RC_ASSERT(nats::unescape_group_name(name) == text);
    RC_ASSERT(name.find_first_of(" .*>/\\%") == std::string::npos);
    RC_ASSERT(layout.channel_of(layout.event_subject(text)) == text);
    RC_ASSERT(layout.event_subject(text).find_first_of(" *>") == std::string::npos);
  });
}

TEST_CASE("NATS addresses are parsed, and malformed ones are refused") {
  const nats::Address list = nats::parse_address("nats://a, tls://u:p%2C@[::1]:5/staging", {});
  CHECK(list.connect.servers == Strings{"a:4222", "[::1]:5"});
  CHECK(list.connect.tls);
  CHECK(list.connect.credentials.password == "p,");
  CHECK(list.name_space == "staging");
  CHECK(nats::parse_address("nats://a:1,b:2/", {}).name_space == "busway");
  for (const char* address :
       {"", "localhost:4222", "http://a", "nats://", "nats://a:0", "nats://a:x", "nats://a:99999",
        "nats://a/b.c", "nats://a/_x", "nats://a/x,b/y", "nats://a b", "nats://u:hidden,x@a"}) {
    CHECK(!contains(refusal_of([&] { nats::parse_address(address, {}); }), "hidden"));
  }
}

}  // namespace busway::test
