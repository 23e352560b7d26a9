#pragma once

#include <string>
#include <string_view>

#include "base/stored_record.h"
#include "service/common/errors.h"
#include "service/store/records.pb.h"

namespace busway::service {

/// Throws Error on a format that this version does not know.
template <class Message>
Message decode(const std::string& bytes) {
  return parse_record<Message>(bytes, ErrorCode::unavailable,
                               [] { return "a stored " + Message().GetTypeName(); });
}

/// For a record that may not exist yet.
template <class Message>
Message decode_or_default(const std::string& bytes) {
  return bytes.empty() ? Message() : decode<Message>(bytes);
}

}  // namespace busway::service
