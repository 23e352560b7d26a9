#pragma once

#include <busway/time.h>

namespace busway {

/// Returns the current time, within about a microsecond of Time::now(). When a thread asks very
/// often, the time between readings of the system clock is estimated from the CPU's cycle counter.
///
/// Why not Time::now(): it makes encoding a typed event take half as long again (36 ns, not 24).
Time event_clock_now();

}  // namespace busway
