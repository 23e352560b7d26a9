#include <busway/busway.h>

#include "base/fail.h"
#include "bindings/inproc/inproc_binding.h"
#include "bindings/nats/nats_binding.h"

namespace busway {

std::unique_ptr<Bus> open(std::string_view address, BusOptions options) {
  const auto shared = std::make_shared<const BusOptions>(std::move(options));
  if (address == "inproc://") return make_bus(inproc::open(shared), shared);
  if (address.starts_with("inproc:")) {
    refuse("write inproc:// with nothing after it; each open gives a new bus");
  }
  if (address.starts_with("file:"))
    return make_bus(inproc::open_in_folder(address, shared), shared);
  return make_bus(nats::open(address, shared), shared);
}

}  // namespace busway
