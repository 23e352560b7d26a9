#pragma once

#include <rapidcheck.h>

#include <array>
#include <limits>
#include <string>

#include <busway/event.h>
#include <busway/payloads.h>

#include "bus/event/json_text.h"
#include "tests/common/checks.h"

// Random values for use inside a property.
namespace busway::test {

/// Checks a property on seeded cases. RC_PARAMS="seed=N max_success=N" chooses others.
inline void check_property(const std::function<void()>& property) {
  setenv("RC_PARAMS", "seed=20260601 max_success=200", 0);  // NOLINT(concurrency-mt-unsafe)
  CHECK(rc::check(property));
}

inline int below(int limit) { return *rc::gen::resize(100, rc::gen::inRange(0, limit)); }

template <class T>
T one_of(std::initializer_list<T> choices) {
  return choices.begin()[below(static_cast<int>(choices.size()))];
}

inline std::string utf8_of(unsigned code) {
  if (code < 0x80) return {static_cast<char>(code)};
  const unsigned more = 1U + (code >= 0x800 ? 1 : 0) + (code >= 0x10000 ? 1 : 0);
  std::string bytes{static_cast<char>(0xFF80U >> more | code >> 6 * more)};
  for (unsigned i = more; i-- > 0;) bytes += static_cast<char>(0x80U | (code >> 6 * i & 0x3FU));
  return bytes;
}

/// Any Unicode; with `printable`, no control characters.
inline std::string any_text(int min_size = 0, bool printable = false) {
  std::string text;
  for (int size = min_size + below(one_of({4, 14})); size > 0;) {
    const auto code = static_cast<unsigned>(below(one_of({0x80, 0x80, 0x800, 0x10000, 0x110000})));
    const bool is_control = code < 0x20 || (code >= 0x7F && code < 0xA0);
    if ((code >= 0xD800 && code < 0xE000) || (printable && is_control)) continue;
    text += utf8_of(code);
    --size;
  }
  return text;
}

inline std::string any_dotted(std::initializer_list<const char*> tokens,
                              bool may_end_open = false) {
  std::string text = one_of(tokens);
  for (int more = below(3); more > 0; --more) text.append(".").append(one_of(tokens));
  return may_end_open ? one_of<std::string>({text, text, text + ".>", ">"}) : text;
}

inline std::int64_t any_integer() {
  using Limits = std::numeric_limits<std::int64_t>;
  return one_of<std::int64_t>(
      {Limits::min(), Limits::max(), 0, *rc::gen::arbitrary<std::int64_t>()});
}

inline Time any_time() {
  const std::int64_t seconds =
      *rc::gen::resize(100, rc::gen::inRange<std::int64_t>(-62'167'219'200, 253'402'300'800));
  return {one_of<std::int64_t>({seconds, seconds, 0, -1}),
          one_of<std::uint32_t>({0, 999'999'999, 5'000'000, std::uint32_t(below(1'000'000'000))})};
}

inline TextMap any_map() {
  TextMap map;
  for (int size = below(4); size > 0; --size) {
    map[one_of<std::string>({any_text(), "traceparent", "id", "data", "tenant", "a3sversion", "Key",
                             "dataschema", "a3smeta_x"})] = any_text();
  }
  return map;
}

/// Compact JSON, with numbers that no C++ type holds.
inline std::string any_json(int depth = 0) {  // NOLINT(misc-no-recursion)
  std::string json;
  const int kind = below(depth < 3 ? 5 : 3);
  if (kind == 0)
    return one_of({"null", "true", "-0", "1.10", "1E400", "123456789012345678901234567890"});
  if (kind == 1) return std::to_string(any_integer());
  if (kind == 2) {
    append_json_string(json, any_text());
    return json;
  }
  for (int size = below(4); size > 0; --size) {
    if (kind == 3) {
      append_json_string(json, any_text());
      json += ':';
    }
    json += any_json(depth + 1) + (size > 1 ? "," : "");
  }
  return kind == 3 ? '{' + json + '}' : '[' + json + ']';
}

inline MetricSample any_metric() {
  return {any_text(1), any_integer(), one_of<std::optional<bool>>({{}, false, true}),
          any_text(),  any_text(1),   any_text(1),
          any_time(),  any_map(),     any_map()};
}

inline Event any_event() {
  const std::string id = any_text(1, /*printable=*/true);
  const std::string tenant = one_of({"", "acme", "é 😀"});
  const std::array texts{any_text(), any_text(), any_text(), any_text()};
  Envelope envelope{id,       "order.é paid", tenant,
                    texts[0], any_time(),     texts[1],
                    texts[2], texts[3],       one_of<std::uint32_t>({0, 1, 7, UINT32_MAX}),
                    any_map()};
  switch (below(4)) {
    case 0: return Event(envelope, Json{any_json()});
    case 1:
      return Event(envelope,
                   Bytes{one_of({"image/png", "text/plain; charset=utf-8", "application/x+json"}),
                         *rc::gen::arbitrary<std::string>()});
    case 2: envelope.type = channels::metric_sampled; return Event(envelope, any_metric());
    default:
      envelope.type = channels::cost_sampled;
      return Event(envelope,
                   Json{R"({"ProviderRef":"p","ModelRef":"m","InputTokens":)" +
                        std::to_string(any_integer()) +
                        R"(,"OutputTokens":0,"CostMicroUSD":1,"CacheReadTokens":0,"OccurredAt":")" +
                        any_time().to_string() + R"(","Newer":)" + any_json() + "}"});
  }
}

}  // namespace busway::test
