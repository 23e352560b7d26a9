#pragma once

#include <busway/time.h>

namespace busway {

/// The time, within about a microsecond of Time::now(). Reading the system clock is a third of the
/// cost of a publish, so a thread that asks very often gets answers from the CPU's cycle counter in
/// between.
Time event_clock_now();

}  // namespace busway
