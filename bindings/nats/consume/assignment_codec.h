#pragma once

#include <memory>

#include "bindings/nats/consume/member_messages.pb.h"
#include "bus/delivery/assignment.h"

namespace busway::nats {

void write_assignment(const Assignment& assignment, members::Assignment& message);
/// The assignment keeps the bytes of the message's events. Null when the message is malformed.
std::shared_ptr<Assignment> read_assignment(members::Assignment& message);

void write_result(const Assignment& assignment, members::Result& message);
/// Records a follower's outcome in the leader's own copy of the assignment.
void read_result(const members::Result& message, Assignment& assignment);

}  // namespace busway::nats
