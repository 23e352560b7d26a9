#pragma once

#include <chrono>
#include <string>

#include "base/stored_record.h"
#include "base/text.h"
#include "bindings/nats/namespace/records.pb.h"
#include "jetstream/api.h"

namespace busway::nats {

/// Throws Error on a format that this version does not know.
template <class Record>
Record decode_record(const jetstream::StoredMessage& stored) {
  return parse_record<Record>(stored.data, ErrorCode::conflict,
                              [&] { return "the record " + printable(stored.subject); });
}

/// 0 for an unset time.
inline std::int64_t unix_nanos(Time time) {
  return time.seconds() > 0 ? time.to_chrono().time_since_epoch().count() : 0;
}

inline Time from_unix_nanos(std::int64_t nanos) {
  return std::chrono::sys_time<std::chrono::nanoseconds>(std::chrono::nanoseconds(nanos));
}

}  // namespace busway::nats
