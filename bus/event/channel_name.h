#pragma once

// Forwards to the headers that have replaced this one.
#include "bus/catalog/channel_name.h"
