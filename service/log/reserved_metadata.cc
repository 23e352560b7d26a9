#include "service/log/reserved_metadata.h"

#include "base/text.h"

namespace busway::service {

bool is_traceparent(std::string_view text) {
  constexpr std::string_view shape = "00-00000000000000000000000000000000-0000000000000000-00";
  return std::ranges::equal(text, shape, [](char c, char wanted) {
    return wanted == '-' ? c == '-' : is_digit(c) || (c >= 'a' && c <= 'f');
  });
}

}  // namespace busway::service
