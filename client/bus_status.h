#pragma once

#include <boost/json/value.hpp>

#include <cstdint>
#include <vector>

#include <busway/admin.h>

namespace busway::client {

/// The state of a bus on JetStream. The service and the command line report it in the same JSON.
struct BusStatus {
  /// Empty if no bus has opened the namespace, or if the bus is in process.
  std::vector<StreamStatus> streams{};
  std::vector<NameStatus> groups{};
  std::uint64_t dead_letters = 0;
};

boost::json::array to_json(const std::vector<NameStatus>& groups);
boost::json::object to_json(const BusStatus& status);

}  // namespace busway::client
