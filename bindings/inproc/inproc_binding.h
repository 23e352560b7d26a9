#pragma once

#include <memory>

#include "bus/delivery/binding.h"

namespace busway::inproc {

std::unique_ptr<Binding> open(const std::shared_ptr<const BusOptions>& options);

/// A bus that keeps everything in a journal, at a `file://` address. Throws Error.
std::unique_ptr<Binding> open_in_folder(std::string_view address,
                                        const std::shared_ptr<const BusOptions>& options);

}  // namespace busway::inproc
