#include <busway/busway.h>

#include "base/fail.h"
#include "bindings/inproc/inproc_bus.h"
#include "bindings/nats/nats_bus.h"

namespace busway {

std::unique_ptr<Bus> open(std::string_view address, BusOptions options) {
  if (address == "inproc://") return inproc::open(std::move(options));
  if (address.starts_with("inproc:")) {
    refuse("write inproc:// with nothing after it; each open gives a new bus");
  }
  return nats::open(address, std::move(options));
}

}  // namespace busway
