#pragma once

#include <array>
#include <string_view>

namespace busway::client {

/// How the API spells each Receipt::Status, in the order of that enum.
inline constexpr std::array<std::string_view, 3> receipt_statuses{"stored", "duplicate",
                                                                  "conflict"};

}  // namespace busway::client
