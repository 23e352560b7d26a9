#pragma once

#include <busway/options.h>

#include "base/memory_budget.h"

namespace busway::service {

/// Limits the memory that the events of requests take, from parsing until the response. Small
/// requests have a budget of their own, so that they never wait behind a large one.
struct RequestMemory {
  MemoryBudget small{32 * mebibyte};
  MemoryBudget large{128 * mebibyte};
};

}  // namespace busway::service
