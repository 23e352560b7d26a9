#pragma once

#include "service/store/store.h"

namespace busway::service {

/// The result for an entry whose ID the log already has: a duplicate or a conflict. A store calls
/// this as soon as it has read the earlier entry, so that it need not keep many in memory.
AppendResult compare_with_earlier(const Entry& earlier, const Entry& again);

}  // namespace busway::service
