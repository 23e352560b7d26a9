#pragma once

#include <cstdint>
#include <string>

#include <busway/time.h>

#include "base/fail.h"

// Busway stores its own records as Protocol Buffers messages that have a `format` field. The field
// keeps an older version of Busway from misreading what a newer one has written.
namespace busway {

inline constexpr std::uint32_t record_format = 1;

template <class Record>
std::string encode_record(Record record) {
  record.set_format(record_format);
  return record.SerializeAsString();
}

/// Throws an Error with `code` if the bytes are malformed or have an unknown format. Only then is
/// `describe()` called, to name the record in the message.
template <class Record, class Describe>
Record parse_record(const std::string& bytes, ErrorCode code, Describe describe) {
  Record record;
  if (!record.ParseFromString(bytes) || record.format() != record_format) {
    fail(code, "{} has format {}, and this version reads only {}", describe(), record.format(),
         record_format);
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

}  // namespace busway
