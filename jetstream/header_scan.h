#pragma once

#include <functional>
#include <string>
#include <vector>

#include "jetstream/puller.h"

namespace busway::jetstream {

/// Reads the headers of the messages from `first` on that match the filters, until `visit` returns
/// false or there are no more. Each has the size of its data in Nats-Msg-Size. Throws Error.
void scan_headers(const Api& api, const std::string& stream, std::vector<std::string> filters,
                  std::uint64_t first, const std::function<bool(const Delivered&)>& visit);

}  // namespace busway::jetstream
