#pragma once

#include <memory>
#include <string>

#include "service/store/overflow_store.h"
#include "service/store/streams.h"

namespace busway::service {

/// `streams` must outlive the result.
std::unique_ptr<OverflowStore> open_jetstream_overflow(Streams& streams, const std::string& tenant);

}  // namespace busway::service
