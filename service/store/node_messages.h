#pragma once

#include "service/store/streams.h"

namespace busway::service {

// These implement the calls of the same names in Store, over core NATS. A message is encrypted as
// the namespace's events are, and is sent in parts that each fit a NATS message.
void send_to_node(Streams& streams, const std::string& node, const std::string& message);
std::shared_ptr<void> listen_as_node(Streams& streams, const std::string& node,
                                     const std::function<void(std::string)>& listener);

}  // namespace busway::service
