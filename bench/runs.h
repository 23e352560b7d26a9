#pragma once

#include <string>
#include <vector>

#include "bench/load.h"

// Each of these does one run, checks it, and returns events a second: from the first publish to the
// last handled and acknowledged event.
namespace busway::bench {

/// Through the public API, with default settings. A NATS address gets a namespace of its own.
/// `with_schemas` gives the bus a registry.
double run_busway(const std::string& address, const Load& load, bool with_schemas = false);

/// nats.c, an event a message.
double run_natsc(const std::string& address, const Load& load);

/// A Go channel for each subscriber. `variant` is how the event travels: value or pointer.
double run_go_channels(const std::string& variant, const Load& load);

/// A program that reads `events` events from a file, and whose output is discarded.
double run_on_file(const std::vector<std::string>& command, const std::string& file,
                   std::int64_t events);

/// Broker::matches against this many triggers, of which each event matches one.
double run_matching(int triggers, bool by_subject, std::int64_t events);

/// The path of a program that was built beside this one.
std::string sibling_program(const std::string& name);

}  // namespace busway::bench
