#pragma once

#include "base/stored_record.h"
#include "bus/delivery/parking_store.h"
#include "bus/encoding/encode.h"

// The fields that the stored record of a parked event has in every binding.
namespace busway {

template <class Record>
Record to_parked_record(const ParkedEvent& parked) {
  Record record;
  *record.mutable_event() = parked.event.protobuf();
  record.set_key(parked.key);
  record.set_attempts(parked.history.attempts);
  record.set_first_failure_unix_nanos(unix_nanos(parked.history.first_failure));
  record.set_error(parked.history.error);
  record.set_give_up(parked.history.give_up);
  if (parked.due.is_set()) {
    record.set_due_unix_millis(
        parked.due.to_chrono<std::chrono::milliseconds>().time_since_epoch().count());
  }
  record.set_strikes(parked.strikes);
  return record;
}

/// The caller fills in the ID and the order.
template <class Record>
ParkedEvent from_parked_record(const Record& record) {
  ParkedEvent parked{.event = owned_copy(view_event(record.event())),
                     .key = record.key(),
                     .history = {.attempts = record.attempts(),
                                 .error = record.error(),
                                 .give_up = record.give_up()},
                     .strikes = static_cast<std::uint8_t>(record.strikes())};
  if (record.first_failure_unix_nanos() != 0)
    parked.history.first_failure = from_unix_nanos(record.first_failure_unix_nanos());
  if (record.due_unix_millis() != 0) {
    using std::chrono::milliseconds;
    parked.due = std::chrono::sys_time<milliseconds>(milliseconds(record.due_unix_millis()));
  }
  return parked;
}

}  // namespace busway
