#pragma once

#include <boost/json.hpp>

#include <optional>
#include <span>
#include <string>
#include <vector>

#include <busway/options.h>

#include "service/common/errors.h"
#include "service/common/unix_time.h"

namespace busway::service {

namespace json = boost::json;

inline constexpr std::size_t max_settings_bytes = mebibyte / 2;

/// A request's JSON object. Each getter is empty when the field is absent or null, and throws Error
/// when it is of another kind.
class Fields {
 public:
  /// An empty body is an empty object. A field that is not among `known` is refused.
  Fields(std::string_view body, std::initializer_list<std::string_view> known);

  [[nodiscard]] const json::value* find(std::string_view name) const;
  /// A string without control characters.
  [[nodiscard]] std::optional<std::string> label(std::string_view name,
                                                 std::size_t max_bytes = 200) const;
  [[nodiscard]] std::optional<std::vector<std::string>> labels(std::string_view name,
                                                               std::size_t max_bytes = 200) const;
  [[nodiscard]] std::optional<std::vector<std::string>> patterns(std::string_view name) const;
  [[nodiscard]] std::optional<Millis> time(std::string_view name) const;
  [[nodiscard]] std::optional<bool> flag(std::string_view name) const;
  [[nodiscard]] std::optional<std::uint64_t> number(std::string_view name, std::uint64_t least,
                                                    std::uint64_t most) const;
  /// The index of its value among the choices.
  [[nodiscard]] std::optional<std::uint32_t> choice(
      std::string_view name, std::span<const std::string_view> choices) const;
  /// Throws unless the field is there.
  void require(std::string_view name) const;

 private:
  json::object object_;
};

/// Throws an Error that has the name, unless the text is a time.
Millis read_time(std::string_view name, std::string_view text);

/// The index of the value among the choices. Throws Error.
std::uint32_t choose(std::string_view name, std::string_view value,
                     std::span<const std::string_view> choices);

}  // namespace busway::service
