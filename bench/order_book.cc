#include "bench/order_book.h"

#include <bit>

#include <busway/options.h>

#include "base/text.h"
#include "bench/orders.h"

namespace busway::bench {
namespace {

// A larger order has more lines, and a smaller one ends after its currency.
std::string resized(std::string json, std::size_t bytes, std::mt19937_64& random) {
  if (bytes < json.size()) return json.substr(0, json.find(R"(,"customer")")) + R"(,"cents":2495})";
  std::string lines;
  while (json.size() + lines.size() < bytes) {
    lines += fmt::format(R"({{"sku":"SKU-{:05}","quantity":{},"cents":{}}},)", random() % 50'000,
                         1 + random() % 4, 99 + random() % 30'000);
  }
  return json.insert(json.find('[') + 1, lines);
}

std::string indented(std::string_view json) {
  std::string text;
  std::size_t depth = 0;
  bool is_in_string = false;
  for (const char c : json) {
    is_in_string = is_in_string != (c == '"');
    const auto is_any_of = [&](std::string_view marks) {
      return !is_in_string && marks.contains(c);
    };
    if (is_any_of("}]")) (text += '\n').append(2 * --depth, ' ');
    text += c;
    if (is_any_of("{[")) ++depth;
    if (is_any_of("{[,")) (text += '\n').append(2 * depth, ' ');
    if (is_any_of(":")) text += ' ';
  }
  return text;
}

std::uint32_t first_number_in(std::string_view json) {
  json = trim(json.substr(json.find(':') + 1, 12));
  std::uint32_t number = 0;
  std::from_chars(json.begin(), json.end(), number);
  return number;
}

}  // namespace

OrderBook::OrderBook(const OrderShape& shape) {
  Orders orders;
  std::mt19937_64 random(1);  // NOLINT(cert-msc*): every run gets the same events
  const std::size_t count = std::bit_floor(16 * mebibyte / std::max<std::size_t>(shape.bytes, 512));
  while (entries_.size() < count) {
    orders.next([&](const Envelope& envelope, const Json& payload) {
      std::string json(payload.text);
      if (shape.bytes != 0) json = resized(std::move(json), shape.bytes, random);
      if (shape.is_indented) json = indented(json);
      json_bytes_ += json.size();
      entries_.push_back(
          {std::string(envelope.type), std::string(envelope.subject), json, first_number_in(json)});
    });
  }
  json_bytes_ /= count;
}

OrderChecker::OrderChecker(const OrderBook& book) : book_(book) {
  for (const OrderBook::Entry& entry : book.entries()) numbers_.push_back(entry.n);
}

void OrderChecker::take_text(std::string_view text) { take(first_number_in(text)); }

}  // namespace busway::bench
