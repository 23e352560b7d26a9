#pragma once

#include <bit>
#include <charconv>

#include "bus/catalog/payload_json_writer.h"

namespace busway {

/// The fast path for a flat payload that is written exactly as Busway writes it. It reports no
/// errors: on any other text it gives up, and the caller falls back on JsonReader.
///
/// Why not JsonReader alone: it takes 6 times as long on such a payload.
class PlainJsonReader {
 public:
  /// Returns false if it gave up, which may leave the object partly filled.
  template <class T>
  static bool read(std::string_view text, T& object) {
    if (text.size() < sizeof(std::uint64_t) || text.front() != '{' || text.back() != '}') {
      return false;
    }
    PlainJsonReader reader(text);
    bool is_plain = true;
    for_each_field(object, [&]<class F>(F /*field*/, auto& member) __attribute__((always_inline)) {
      if (!is_plain) return;
      if (reader.take({json_key<F>.data(), json_key<F>.size()})) {
        is_plain = reader.read_value(fill(member)) && reader.take_separator();
      } else {
        is_plain = F::spec.optional;
        clear(member);
      }
    });
    return is_plain && reader.next_ == reader.end_;
  }

 private:
  explicit PlainJsonReader(std::string_view text) : next_(text.data() + 1), end_(text.end()) {}

  [[gnu::always_inline]] bool take(std::string_view word) {
    // At least the closing brace must remain after the word, so `next_` can always be read.
    if (end_ - next_ <= std::ssize(word) || std::memcmp(next_, word.data(), word.size()) != 0) {
      return false;
    }
    next_ += word.size();
    return true;
  }

  [[gnu::always_inline]] bool take_separator() {
    const char separator = *next_++;
    return separator == ',' || next_ == end_;
  }

  /// Finds the first quote, backslash or control character at or after `from`, or else the end.
  [[gnu::always_inline]] const char* find_special(const char* from) const {
    for (; end_ - from > 8; from += 8) {
      if (const std::uint64_t found = json_specials(load<std::uint64_t>(from))) {
        return from + std::countr_zero(found) / 8;
      }
    }
    const std::uint64_t rest = load<std::uint64_t>(end_ - 8) >> (64 - 8 * (end_ - from));
    return from + std::countr_zero(json_specials(rest)) / 8;
  }

  [[gnu::always_inline]] bool read_value(std::string& text) {
    if (!take("\"")) return false;
    const std::string_view run(next_, find_special(next_));
    next_ = run.end();
    if (text.size() != run.size()) text.resize(run.size());
    copy_bytes(run, text.data());
    return (take("\"") || read_escaped(text)) && !text.empty() && is_utf8(text);
  }

  bool read_escaped(std::string& text) {
    while (take("\\")) {
      const std::size_t letter = escape_letters.find(*next_++);
      if (letter == std::string_view::npos) return false;
      const std::string_view run(next_, find_special(next_));
      next_ = run.end();
      (text += escaped_by_letter[letter]) += run;
    }
    return take("\"");
  }

  bool read_value(std::int64_t& number) {
    const char* digits = *next_ == '-' ? next_ + 1 : next_;
    const auto [end, error] = std::from_chars(next_, end_, number);
    next_ = end;
    return error == std::errc() && (*digits != '0' || end == digits + 1);
  }

  bool read_value(bool& flag) {
    flag = take("true");
    return flag || take("false");
  }

  bool read_value(Time& time) {
    if (!take("\"")) return false;
    const std::string_view text(next_, find_special(next_));
    next_ = text.end();
    const std::optional<Time> parsed = try_parse_time(text);
    time = parsed.value_or(Time());
    return parsed && take("\"");
  }

  template <class ListMapOrObject>
  bool read_value(ListMapOrObject& /*value*/) {
    return false;
  }

  const char* next_;
  const char* end_;
};

}  // namespace busway
