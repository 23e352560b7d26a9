#pragma once

#include <memory>
#include <string_view>

#include "bus/delivery/binding.h"

namespace busway::nats {

std::unique_ptr<Binding> open(std::string_view address,
                              const std::shared_ptr<const BusOptions>& options);

}  // namespace busway::nats
