#pragma once

// Forwards to the headers that have replaced this one.
#include "bus/encoding/unique_id.h"
