#pragma once

#include <exception>
#include <functional>
#include <string_view>
#include <vector>

#include <busway/cloudevents.h>
#include <busway/receipt.h>

#include "eventing/core.h"

// The rules for what enters a log.
namespace busway::eventing {

inline constexpr std::size_t max_events_per_request = 200'000;

/// Checks the event against the tenant's schemas, and marks it durable where it is. Throws Error.
NewEntry make_entry(Core& core, const Tenant& tenant, const Event& event, unsigned marks,
                    Millis now);

/// The events of a POST /v1/events. Throws Error on the first that is invalid or not the caller's
/// to publish, naming its position.
std::vector<NewEntry> read_request(Core& core, const Caller& caller,
                                   const cloudevents::Headers& headers, std::string_view body);

using Receipts = std::vector<Receipt>;
/// Does not block. `done` gets a failure, or a receipt for each entry.
void submit(Core& core, const Tenant& tenant, std::vector<NewEntry> entries,
            std::function<void(const std::exception_ptr&, Receipts)> done);
/// The same, waiting. Throws Error.
Receipts submit_and_wait(Core& core, const Tenant& tenant, std::vector<NewEntry> entries);

/// The event in the JSON format of CloudEvents, under its own `id` if it came as one.
std::string as_cloudevent(const Entry& entry);

inline constexpr std::string_view trace_key = "traceparent";
bool is_traceparent(std::string_view text);

}  // namespace busway::eventing
