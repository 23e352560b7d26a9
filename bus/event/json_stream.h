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

/// Splits UTF-8 text into JSON values, using no more memory than the largest value needs. It
/// accepts one value, an array of values, JSON Lines, or values back to back, with any white space
/// and byte-order marks.
///
/// Why not Boost.JSON's stream parser: it cannot go on after a malformed value, and it is slower,
/// by about 20% on an array and 25 times on JSON Lines.
class JsonStream {
 public:
  /// Fills part of the buffer and returns the number of bytes, which is 0 at the end of the input.
  using Source = std::function<std::size_t(std::span<char>)>;
  /// Turns the text of one value into an event, or throws Error. It may also be tried on a line
  /// that turns out not to be a whole value, so it must have no side effects.
  using Parser = std::function<Event(std::string_view)>;

  JsonStream(Source source, Parser parser);
  /// The text must outlive the stream.
  JsonStream(std::string_view text, Parser parser);

  /// Returns nothing at the end of the input. Throws Error on a bad value; the next call then
  /// continues with the following value, if the stream can find one.
  std::optional<Event> next();

  /// The line on which the last value began, counted from 1.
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
  void discard_rest();
  [[noreturn]] void refuse_rest(std::string_view reason);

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
