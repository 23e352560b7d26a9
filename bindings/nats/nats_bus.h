#pragma once

#include <memory>
#include <string_view>

#include <busway/bus.h>

namespace busway::nats {

std::unique_ptr<Bus> open(std::string_view address, BusOptions options);

}  // namespace busway::nats
