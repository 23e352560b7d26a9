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

inline constexpr std::uint32_t group_format_with_parked_events = 2;

inline std::string encode_group(records::ConsumerGroup group) {
  group.set_format(group.has_parked_events() ? group_format_with_parked_events : record_format);
  return group.SerializeAsString();
}

inline records::ConsumerGroup decode_group(const jetstream::StoredMessage& stored) {
  records::ConsumerGroup group;
  const bool has_parked_events = group.ParseFromString(stored.data) && group.has_parked_events() &&
                                 group.format() == group_format_with_parked_events;
  return has_parked_events ? group : decode_record<records::ConsumerGroup>(stored);
}

}  // namespace busway::nats
