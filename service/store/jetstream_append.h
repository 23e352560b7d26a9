#pragma once

#include "service/store/growing_stream.h"

namespace busway::service {

/// Implements TenantStore::append. An entry's Seq is its sequence in the stream.
std::vector<AppendResult> append_to_stream(Streams& streams, GrowingStream& log,
                                           std::span<const NewEntry> entries);

}  // namespace busway::service
