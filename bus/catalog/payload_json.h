#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <variant>

#include "bus/catalog/fields.h"

namespace busway {

/// A field of some payload struct. Going through these keeps the JSON parser out of templates, so
/// that it is compiled once and not once for each payload.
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

/// Fills empty slots from JSON, and checks what a struct cannot show: presence, kinds and closure.
/// With `unknown`, it reads as a publisher, and puts unknown members into that empty string as a
/// JSON object.
void read_payload_json(std::string_view channel, std::string_view text, const PayloadSpec& spec,
                       std::span<const FieldSlot> slots, std::string* unknown);

}  // namespace busway
