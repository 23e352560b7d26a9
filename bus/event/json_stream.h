#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include <busway/event.h>

namespace busway {

/// Splits UTF-8 text into JSON values, in memory bounded by the largest value. It takes one value,
/// an array of them, JSON Lines or values back to back, with any white space and byte-order marks.
class JsonStream {
 public:
  /// Fills some of the buffer and returns how much; 0 at the end.
  using Source = std::function<std::size_t(std::span<char>)>;
  /// Turns one value's text into an event, or throws Error. It may be tried on a line that proves
  /// not to be a value, so it must have no other effect.
  using Parser = std::function<Event(std::string_view)>;

  JsonStream(Source source, Parser parser);
  /// The text must outlive the stream.
  JsonStream(std::string_view text, Parser parser);

  /// Empty at the end. After an Error, reading goes on with the next value where there can be one.
  std::optional<Event> next();

  /// The line on which the last value began, from 1.
  [[nodiscard]] std::uint64_t line() const { return value_line_; }

 private:
  enum class Array : std::uint8_t { outside, before_first, after_value, after_comma };

  [[nodiscard]] std::string_view unread() const { return {&buffer_[start_], end_ - start_}; }
  bool read_more();
  void consume(std::size_t size);
  bool find_value();
  bool skip_punctuation(char c);
  void check_encoding();
  std::optional<Event> try_whole_line();
  std::size_t measure_value();
  void abandon();
  [[noreturn]] void give_up(std::string_view reason);

  Source source_;
  Parser parser_;
  std::size_t read_size_ = std::size_t{256} * 1024;
  std::string buffer_;
  std::size_t start_ = 0;
  std::size_t end_ = 0;
  std::uint64_t line_ = 1;
  std::uint64_t value_line_ = 1;
  Array array_ = Array::outside;
  bool looks_like_lines_ = true;
  bool began_ = false;
  bool ended_ = false;
};

}  // namespace busway
