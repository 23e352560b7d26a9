#pragma once

#include <array>
#include <charconv>
#include <memory>

#include "base/per_thread.h"
#include "base/time_text.h"
#include "bus/catalog/fields.h"
#include "bus/event/json_string.h"

namespace busway {

/// A field's key as it appears in compact JSON: `"Name":`.
template <class F>
inline constexpr auto json_key = [] {
  std::array<char, F::spec.name.size() + 3> key{};
  key.fill('"');
  std::ranges::copy(F::spec.name, key.begin() + 1);
  key.back() = ':';
  return key;
}();

/// Writes a payload struct as JSON, into a buffer that is sized for the worst case first. Each
/// value is followed by a comma, and a closing bracket overwrites the last comma.
///
/// Why not append_json_*: they take twice as long, which would add two thirds to encoding an event.
template <bool only_key>
class PayloadJsonWriter {
 public:
  template <class T>
  static void append(std::string& out, const T& object) {
    std::array<char, 4096> small;  // NOLINT(*-member-init)
    const std::size_t size = max_size(object);
    const auto large = size > small.size()
                           ? std::make_unique_for_overwrite<char[]>(size)  // NOLINT(*-c-arrays)
                           : nullptr;
    char* start = large ? large.get() : small.data();
    out.append(start, static_cast<std::size_t>(write(start, object) - start));
  }

 private:
  // Enough for a number, a boolean, a time, or a pair of quotes or brackets, plus a comma.
  static constexpr std::size_t max_scalar_bytes = 40;

  template <class T>
  static std::size_t max_size(const T& value) {
    std::size_t size = max_scalar_bytes;  // NOLINT(misc-const-correctness)
    if constexpr (std::is_same_v<T, std::string>) {
      size += longest_json_escape * value.size();
    } else if constexpr (std::is_same_v<T, TextMap>) {
      for (const auto& [key, text] : value) size += max_size(key) + max_size(text);
    } else if constexpr (std::is_same_v<T, std::vector<std::string>>) {
      for (const std::string& text : value) size += max_size(text);
    } else if constexpr (DeclaredObject<T>) {
      for_each_field(value, [&]<class F>(F /*field*/, const auto& member) {
        if (is_present(member)) size += json_key<F>.size() + max_size(value_of(member));
      });
    }
    return size;
  }

  static char* put(char* out, std::string_view text) {
    std::memcpy(out, text.data(), text.size());
    return out + text.size();
  }

  static char* close(char* out, char bracket) {
    if (out[-1] == ',') --out;
    *out = bracket;
    return out + 1;
  }

  [[gnu::always_inline]] static char* write(char* out, const std::string& text) {
    return write_json_string(out, text);
  }
  static char* write(char* out, std::int64_t number) {
    return std::to_chars(out, out + max_scalar_bytes, number).ptr;
  }
  static char* write(char* out, bool flag) { return flag ? put(out, "true") : put(out, "false"); }

  static char* write(char* out, Time time) {
    auto& text = per_thread<std::string, PayloadJsonWriter>();
    text.clear();
    append_time(text, time);
    return put(put(put(out, "\""), text), "\"");
  }

  static char* write(char* out, const std::vector<std::string>& list) {
    out = put(out, "[");
    for (const std::string& text : list) out = put(write(out, text), ",");
    return close(out, ']');
  }

  static char* write(char* out, const TextMap& map) {
    out = put(out, "{");
    for (const auto& [key, text] : map) out = put(write(put(write(out, key), ":"), text), ",");
    return close(out, '}');
  }

  template <DeclaredObject T>
  static char* write(char* out, const T& object) {
    out = put(out, "{");
    for_each_field(object, [&]<class F>(F /*field*/,
                                        const auto& member) __attribute__((always_inline)) {
      if ((only_key && !F::spec.key) || !is_present(member)) return;
      out = put(write(put(out, {json_key<F>.data(), json_key<F>.size()}), value_of(member)), ",");
    });
    return close(out, '}');
  }
};

/// Appends a JSON object of the fields that are present. With `only_key`, it has only the fields of
/// the natural key.
template <bool only_key = false, class T>
void append_fields_json(std::string& out, const T& object) {
  PayloadJsonWriter<only_key>::append(out, object);
}

}  // namespace busway
