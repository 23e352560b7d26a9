#include "bus/event/json_stream.h"

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "bus/event/json_reader.h"
#include "bus/event/wire_writer.h"

namespace busway {
namespace {

// Finds where a value ends, without checking it. A malformed line is cut off at its line end, so
// that it does not swallow the lines after it.
class ValueScanner {
 public:
  enum class Boundary : std::uint8_t { none, ends_before, ends_after };

  Boundary step(char c) {
    if (in_string_) return step_in_string(c);
    if (is_space(c)) {
      new_line_ = new_line_ || c == '\n';
      return depth_ == 0 ? Boundary::ends_before : Boundary::none;
    }
    const bool starts_a_line = std::exchange(new_line_, false);
    const char before = std::exchange(last_, c);
    if (c == '{' || c == '[') {
      if (starts_a_line && before != ':' && before != ',' && before != '[') {
        return Boundary::ends_before;
      }
      ++depth_;
    } else if (depth_ == 0 && before != '\0' && (c == ',' || c == ']')) {
      return Boundary::ends_before;
    } else if (c == '}' || c == ']') {
      if (--depth_ <= 0) return Boundary::ends_after;
    } else if (c == '"') {
      in_string_ = true;
    }
    return Boundary::none;
  }

 private:
  Boundary step_in_string(char c) {
    if (c == '\n') return Boundary::ends_before;
    if (std::exchange(escaped_, false)) return Boundary::none;
    escaped_ = c == '\\';
    in_string_ = c != '"';
    return !in_string_ && depth_ == 0 ? Boundary::ends_after : Boundary::none;
  }

  int depth_ = 0;
  char last_ = '\0';
  bool in_string_ = false;
  bool escaped_ = false;
  bool new_line_ = false;
};

}  // namespace

JsonStream::JsonStream(Source source, Parser parser)
    : source_(std::move(source)), parser_(std::move(parser)) {}

JsonStream::JsonStream(std::string_view text, Parser parser)
    : JsonStream(
          [text](std::span<char> buffer) mutable {
            const std::size_t size = text.copy(buffer.data(), buffer.size());
            text.remove_prefix(size);
            return size;
          },
          std::move(parser)) {
  read_size_ = std::min(read_size_, text.size() + 1);
}

std::optional<Event> JsonStream::next() {
  if (!std::exchange(began_, true)) check_encoding();
  if (!find_value()) return {};
  if (array_ != Array::outside) {
    array_ = Array::after_value;
  } else if (auto event = try_whole_line()) {
    return event;
  }
  const std::size_t size = measure_value();
  const std::string_view text = unread().substr(0, size);
  consume(size);
  looks_like_lines_ = value_line_ == line_ &&
                      (start_ == end_ || unread().front() == '\n' || unread().front() == '\r');
  return parser_(text);
}

bool JsonStream::read_more() {
  if (ended_) return false;
  if (start_ > 0) {
    std::memmove(buffer_.data(), &buffer_[start_], end_ - start_);
    end_ -= std::exchange(start_, 0);
  }
  buffer_.resize(std::max(buffer_.size(), end_ + read_size_));
  const std::size_t size = source_(std::span(buffer_).subspan(end_));
  end_ += size;
  ended_ = size == 0;
  return !ended_;
}

void JsonStream::consume(std::size_t size) {
  line_ += std::ranges::count(unread().substr(0, size), '\n');
  start_ += size;
}

void JsonStream::check_encoding() {
  while (end_ < 2 && read_more()) {
  }
  const std::string_view head = unread().substr(0, 2);
  if (head == "\xFF\xFE" || head == "\xFE\xFF" || head.contains('\0')) {
    refuse_rest("the text is UTF-16 or UTF-32; save it as UTF-8");
  }
}

bool JsonStream::find_value() {
  while (start_ < end_ || read_more()) {
    const char c = buffer_[start_];
    value_line_ = line_;
    if (c == byte_order_mark.front()) {
      while (unread().size() < byte_order_mark.size() && read_more()) {
      }
      if (!unread().starts_with(byte_order_mark)) return true;
      start_ += byte_order_mark.size();
    } else if (is_space(c) || skip_punctuation(c)) {
      consume(1);
    } else {
      return true;
    }
  }
  if (array_ != Array::outside) refuse_rest("the array is not closed");
  return false;
}

bool JsonStream::skip_punctuation(char c) {
  if (array_ == Array::outside) {
    if (c == '[') array_ = Array::before_first;
    return c == '[';
  }
  if (c == ']') {
    if (array_ == Array::after_comma) refuse_rest("the array has a comma after its last value");
    array_ = Array::outside;
    return true;
  }
  if (array_ != Array::after_value) return false;
  if (c != ',') refuse_rest("a comma is missing between the array's values");
  array_ = Array::after_comma;
  return true;
}

// The fast path for JSON Lines, which skips the scan: if the parser accepts the line, it was one
// value.
std::optional<Event> JsonStream::try_whole_line() {
  const std::size_t size = looks_like_lines_ ? unread().find('\n') : std::string_view::npos;
  if (size == std::string_view::npos) return {};
  const std::string_view text = trim(unread().substr(0, size));
  if (!text.ends_with('}')) return {};
  try {
    std::optional<Event> event = parser_(text);
    start_ += size + 1;
    ++line_;
    return event;
  } catch (const Error&) {
    return {};
  }
}

std::size_t JsonStream::measure_value() {
  ValueScanner scanner;
  std::size_t size = 0;
  for (; size < end_ - start_ || read_more(); ++size) {
    if (size > max_json_text_bytes) {
      discard_rest();
      refuse_oversized_event();
    }
    const auto boundary = scanner.step(buffer_[start_ + size]);
    if (boundary == ValueScanner::Boundary::ends_before) return size;
    if (boundary == ValueScanner::Boundary::ends_after) return size + 1;
  }
  return size;
}

void JsonStream::discard_rest() {
  start_ = end_;
  ended_ = true;
  array_ = Array::outside;
}

void JsonStream::refuse_rest(std::string_view reason) {
  discard_rest();
  refuse("{}", reason);
}

}  // namespace busway
