#include "client/bus_status.h"

namespace busway::client {

namespace json = boost::json;

json::array to_json(const std::vector<NameStatus>& groups) {
  json::array list;
  for (const NameStatus& group : groups) {
    list.push_back(json::object{
        {"name", group.name},
        {"channels", json::array(group.channels.begin(), group.channels.end())},
        {"tenant", group.tenant},
        {"exclusive", group.exclusive},
        {"foreign", group.foreign},
        {"backlog", group.backlog},
        {"oldest", group.oldest.is_set() ? json::value(group.oldest.to_string()) : json::value()},
        {"stream_share", group.stream_share},
        {"ordered", group.ordered},
        {"parked_keys", group.parked_keys},
        {"parked_events", group.parked_events},
        {"dead_letters", group.dead_letters},
        {"last_error", group.last_error}});
  }
  return list;
}

json::object to_json(const BusStatus& status) {
  json::array streams;
  for (const StreamStatus& stream : status.streams) {
    streams.push_back(json::object{{"name", stream.name},
                                   {"bytes", stream.bytes},
                                   {"max_bytes", stream.max_bytes},
                                   {"messages", stream.messages},
                                   {"first_sequence", stream.first_sequence},
                                   {"last_sequence", stream.last_sequence},
                                   {"replicas", stream.replicas}});
  }
  return {{"streams", streams},
          {"subscribers", to_json(status.groups)},
          {"dead_letters", status.dead_letters}};
}

}  // namespace busway::client
