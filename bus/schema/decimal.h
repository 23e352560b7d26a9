#pragma once

#include <compare>
#include <cstdint>
#include <string>
#include <string_view>

namespace busway {

/// A JSON number with all its digits, so that comparing it involves no rounding.
class Decimal {
 public:
  /// The most significant digits that the argument of `is_multiple_of` may have.
  static constexpr std::size_t max_divisor_digits = 37;

  /// The text must be a JSON number.
  explicit Decimal(std::string_view text);

  [[nodiscard]] int sign() const { return sign_; }
  [[nodiscard]] std::size_t significant_digits() const { return digits_.size(); }
  [[nodiscard]] bool is_integer() const { return exponent_ >= 0; }
  /// The divisor must be positive.
  [[nodiscard]] bool is_multiple_of(const Decimal& divisor) const;
  /// The value of an integer that is not negative, or UINT64_MAX if it is larger than that.
  [[nodiscard]] std::uint64_t to_count() const;
  /// A text that is the same for equal numbers.
  [[nodiscard]] std::string canonical_form() const;

  bool operator==(const Decimal&) const = default;
  std::strong_ordering operator<=>(const Decimal& other) const;

 private:
  // The value is sign × digits × 10^exponent. The digits neither start nor end with a zero.
  int sign_ = 1;
  std::string digits_;
  std::int64_t exponent_ = 0;
};

}  // namespace busway
