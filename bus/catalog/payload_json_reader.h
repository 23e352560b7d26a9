#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <variant>

#include "bus/catalog/fields.h"

namespace busway {

/// Points at a field of any payload struct. It keeps the JSON parser out of templates, so that the
/// parser is compiled once rather than once for each payload.
using FieldSlot =
    std::variant<std::string*, std::int64_t*, std::optional<std::int64_t>*, bool*,
                 std::optional<bool>*, Time*, std::vector<std::string>*, TextMap*, Fulfillment*,
                 std::optional<Fulfillment>*, InitialFulfillment*, Recipient*>;

/// The fields of a payload struct, in the order of its spec.
template <class T>
auto slots_of(T& object) {
  return std::apply([&](auto... member) { return std::array{FieldSlot(&(object.*member))...}; },
                    Declared<T>::members);
}

/// Fills empty slots from JSON. It checks the rules that cannot be checked on the struct
/// afterwards: that required fields are present, that values have the right type, and that a closed
/// payload has no unknown member.
///
/// A publisher passes an empty string as `unknown`, and gets the unknown members in it as a JSON
/// object. A subscriber passes null, and unknown members are ignored.
void read_payload_json(std::string_view channel, std::string_view text, const PayloadSpec& spec,
                       std::span<const FieldSlot> slots, std::string* unknown);

}  // namespace busway
