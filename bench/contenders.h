#pragma once

#include "bench/cases.h"
#include "bench/runs.h"

// Busway and the baselines, as several lists of cases use them.
namespace busway::bench {

inline const Address in_process = [] { return "inproc://"; };

inline Run busway_on(const Address& address, const Load& load, const BusOptions& options = {}) {
  return [=] { return run_busway(address(), load, options); };
}

inline Contender natsc_on(const Address& address, const Load& load, std::string label = "nats.c") {
  return {std::move(label), [=] { return run_natsc(address(), load); }};
}

inline std::vector<Contender> go_channels(const Load& load) {
  return {{"Go channels by value", [=] { return run_go_channels("value", load); }},
          {"Go channels by pointer", [=] { return run_go_channels("pointer", load); }}};
}

inline std::vector<Contender> zeromq(const Load& load) {
  return {{"ZeroMQ PUB/SUB", [=] { return run_zeromq(Sockets::pub_sub, load); }},
          {"ZeroMQ PUSH/PULL", [=] { return run_zeromq(Sockets::push_pull, load); }}};
}

}  // namespace busway::bench
