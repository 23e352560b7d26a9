#include "bus/schema/decimal.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"

namespace busway {
namespace {

using Wide = __uint128_t;

// Limiting the exponent keeps the arithmetic on it from overflowing.
std::int64_t parse_exponent(std::string_view text) {
  constexpr std::int64_t limit = 100'000'000'000'000'000;
  std::int64_t value = 0;
  for (const char c : text) {
    if (is_digit(c)) value = std::min(value * 10 + (c - '0'), limit);
  }
  return text.starts_with('-') ? -value : value;
}

}  // namespace

Decimal::Decimal(std::string_view text) {
  bool in_fraction = false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (c == '-') {
      sign_ = -1;
    } else if (c == '.') {
      in_fraction = true;
    } else if (is_digit(c)) {
      if (c != '0' || !digits_.empty()) digits_ += c;
      if (in_fraction) --exponent_;
    } else {
      exponent_ += parse_exponent(text.substr(i + 1));
      break;
    }
  }
  for (; digits_.ends_with('0'); digits_.pop_back()) ++exponent_;
  if (digits_.empty()) {
    sign_ = 0;
    exponent_ = 0;
  }
}

bool Decimal::is_multiple_of(const Decimal& divisor) const {
  if (sign_ == 0) return true;
  if (exponent_ < divisor.exponent_) return false;
  Wide modulus = 0;
  for (const char digit : divisor.digits_) modulus = modulus * 10 + (digit - '0');
  Wide remainder = 0;
  for (const char digit : digits_) remainder = (remainder * 10 + (digit - '0')) % modulus;
  // Each trailing zero supplies a factor of 2 and of 5, and the modulus has fewer than four such
  // factors for each of its digits.
  const std::int64_t zeros =
      std::min<std::int64_t>(exponent_ - divisor.exponent_, 4 * std::ssize(divisor.digits_));
  for (std::int64_t i = 0; i < zeros; ++i) remainder = remainder * 10 % modulus;
  return remainder == 0;
}

std::uint64_t Decimal::to_count() const {
  if (sign_ == 0) return 0;
  const std::string zeros(std::min<std::int64_t>(exponent_, 20), '0');
  return parse_number<std::uint64_t>(digits_ + zeros).value_or(UINT64_MAX);
}

std::string Decimal::canonical_form() const {
  return (sign_ < 0 ? "-" : "") + digits_ + 'e' + fmt::format_int(exponent_).c_str();
}

std::strong_ordering Decimal::operator<=>(const Decimal& other) const {
  if (sign_ != other.sign_) return sign_ <=> other.sign_;
  // Of two negative numbers, the one that is further from zero is the smaller.
  const Decimal& left = sign_ < 0 ? other : *this;
  const Decimal& right = sign_ < 0 ? *this : other;
  const std::strong_ordering magnitude =
      std::ssize(left.digits_) + left.exponent_ <=> std::ssize(right.digits_) + right.exponent_;
  return std::is_eq(magnitude) ? left.digits_ <=> right.digits_ : magnitude;
}

}  // namespace busway
