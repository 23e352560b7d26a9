#pragma once

#include <array>
#include <string>
#include <vector>

#include <busway/receipt.h>

#include "http/client.h"

namespace busway::http {

/// By Receipt::Status.
inline constexpr std::array<std::string_view, 3> receipt_statuses{"stored", "duplicate",
                                                                  "conflict"};

/// POST /v1/events, with JSON Lines. Throws Error as `require_success` does; conflicts are
/// receipts.
std::vector<Receipt> post_events(Client& client, std::string lines);

}  // namespace busway::http
