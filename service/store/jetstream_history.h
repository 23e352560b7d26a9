#pragma once

#include "service/store/history_store.h"
#include "service/store/streams.h"

namespace busway::service {

std::unique_ptr<HistoryStore> open_jetstream_history(Streams& streams, const std::string& tenant,
                                                     std::uint64_t budget);

}  // namespace busway::service
