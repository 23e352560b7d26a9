#pragma once

#include <cstdint>
#include <string>

#include <busway/options.h>

// The programs under test. Each writes its journal to standard output, and runs until it is killed.
namespace busway::chaos {

/// Defaults, but for a stream so small that trimming never rests.
BusOptions client_options();

void run_publisher(const std::string& address, std::uint64_t publisher, int events_a_second);

/// `name` is shared, exclusive or narrow.
void run_subscriber(const std::string& address, const std::string& name);

}  // namespace busway::chaos
