#pragma once

#include "service/api/call.h"
#include "service/log/event_log.h"

// The lists of deliveries that are made from the log, and not only from delivery records.
namespace busway::service {

/// Lists what each subscription has done with the event that `event_id` or `event_seq` names.
http::Response list_deliveries_of_event(const Call& call, EventLog& event_log,
                                        KeyValueStore& progress_store);

/// Lists the events in the log that the call's `subscription` has not attempted yet.
http::Response list_waiting_deliveries(const Call& call, EventLog& event_log,
                                       KeyValueStore& progress_store);

}  // namespace busway::service
