#pragma once

#include <boost/json/object.hpp>

#include <cstdint>
#include <vector>

#include <busway/admin.h>

// The state of a bus on JetStream, as both the service and the command line show it.
namespace busway::service {

boost::json::array groups_json(const std::vector<NameStatus>& names);
boost::json::object bus_json(const std::vector<StreamStatus>& streams,
                             const std::vector<NameStatus>& names, std::uint64_t dead_letters);

}  // namespace busway::service
