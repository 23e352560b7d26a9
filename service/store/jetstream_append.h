#pragma once

#include "service/store/streams.h"

namespace busway::service {

/// TenantStore::append on a stream whose sequence is Seq.
std::vector<AppendResult> append_to_stream(Streams& streams, const Stream& log,
                                           std::span<const NewEntry> entries);

}  // namespace busway::service
