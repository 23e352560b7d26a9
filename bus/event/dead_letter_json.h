#pragma once

// Forwards to the headers that have replaced this one.
#include "bus/encoding/json_envelope.h"
