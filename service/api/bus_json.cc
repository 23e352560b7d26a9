#include "service/api/bus_json.h"

#include <boost/json/value.hpp>

namespace busway::service {

namespace json = boost::json;

json::array groups_json(const std::vector<NameStatus>& names) {
  json::array list;
  for (const NameStatus& name : names) {
    list.push_back(json::object{
        {"name", name.name},
        {"channels", json::array(name.channels.begin(), name.channels.end())},
        {"tenant", name.tenant},
        {"exclusive", name.exclusive},
        {"foreign", name.foreign},
        {"backlog", name.backlog},
        {"oldest", name.oldest.is_set() ? json::value(name.oldest.to_string()) : json::value()},
        {"stream_share", name.stream_share}});
  }
  return list;
}

json::object bus_json(const std::vector<StreamStatus>& streams,
                      const std::vector<NameStatus>& names, std::uint64_t dead_letters) {
  json::array list;
  for (const StreamStatus& stream : streams) {
    list.push_back(json::object{{"name", stream.name},
                                {"bytes", stream.bytes},
                                {"max_bytes", stream.max_bytes},
                                {"messages", stream.messages},
                                {"first_sequence", stream.first_sequence},
                                {"last_sequence", stream.last_sequence},
                                {"replicas", stream.replicas}});
  }
  return {{"streams", list}, {"subscribers", groups_json(names)}, {"dead_letters", dead_letters}};
}

}  // namespace busway::service
