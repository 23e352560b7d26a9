#pragma once

#include <chrono>
#include <string>

#include "base/fail.h"
#include "base/text.h"
#include "bindings/nats/namespace/records.pb.h"
#include "jetstream/api.h"

namespace busway::nats {

inline constexpr std::uint32_t record_format = 1;

template <class Record>
std::string encode_record(Record record) {
  record.set_format(record_format);
  return record.SerializeAsString();
}

/// Throws Error on a format that this version does not know.
template <class Record>
Record decode_record(const jetstream::StoredMessage& stored) {
  Record record;
  if (!record.ParseFromString(stored.data) || record.format() != record_format) {
    fail(ErrorCode::conflict, "the record {} has format {}, and this version reads only {}",
         printable(stored.subject), record.format(), record_format);
  }
  return record;
}

/// 0 for an unset time.
inline std::int64_t unix_nanos(Time time) {
  return time.seconds() > 0 ? time.to_chrono().time_since_epoch().count() : 0;
}

inline Time from_unix_nanos(std::int64_t nanos) {
  return std::chrono::sys_time<std::chrono::nanoseconds>(std::chrono::nanoseconds(nanos));
}

}  // namespace busway::nats
