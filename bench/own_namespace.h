#pragma once

#include <string>

#include <busway/admin.h>

#include "base/uuid.h"
#include "bench/meter.h"

namespace busway::bench {

/// Calls `run` with the address of a new namespace, and erases that namespace afterwards.
template <class Function>
Sample in_own_namespace(const std::string& address, Function run) {
  if (address == "inproc://") return run(address);
  const std::string own = address + "bench-" + random_token();
  Sample sample = run(own);
  Admin(own).erase_namespace();
  return sample;
}

}  // namespace busway::bench
