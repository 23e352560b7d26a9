#pragma once

// Forwards to the headers that have replaced this one.
#include "bus/cloudevents/codec.h"
