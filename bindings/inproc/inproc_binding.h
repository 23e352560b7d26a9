#pragma once

#include <memory>

#include "bus/delivery/binding.h"

namespace busway::inproc {

std::unique_ptr<Binding> open(const std::shared_ptr<const BusOptions>& options);

}  // namespace busway::inproc
