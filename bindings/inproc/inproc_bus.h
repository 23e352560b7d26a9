#pragma once

#include <memory>

#include <busway/bus.h>

namespace busway::inproc {

std::unique_ptr<Bus> open(BusOptions options);

}  // namespace busway::inproc
