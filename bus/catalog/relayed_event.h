#pragma once

// Forwards to the headers that have replaced this one.
#include "bus/encoding/logged_event.h"
#include "bus/event/event_wire.h"
