#pragma once

#include <string>
#include <string_view>

#include "service/common.h"
#include "service/records.pb.h"

namespace busway::service {

inline constexpr std::uint32_t stored_format = 1;

template <class Message>
std::string encode(Message message) {
  message.set_format(stored_format);
  return message.SerializeAsString();
}

/// Throws Error on a format that this version does not know.
template <class Message>
Message decode(const std::string& bytes) {
  Message message;
  if (!message.ParseFromString(bytes) || message.format() != stored_format) {
    fail(ErrorCode::unavailable, "a stored {} has format {}, and this version reads only {}",
         message.GetTypeName(), message.format(), stored_format);
  }
  return message;
}

/// For a record that may not exist yet.
template <class Message>
Message decode_or_default(const std::string& bytes) {
  return bytes.empty() ? Message() : decode<Message>(bytes);
}

}  // namespace busway::service
