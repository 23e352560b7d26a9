#pragma once

#include "base/storage_codec.h"
#include "jetstream/api.h"

// The metadata of the event stream holds the namespace's settings for compression and encryption.
namespace busway::nats {

inline constexpr const char* compression_key = "busway.compression";
inline constexpr const char* compression_name = "lz4";
inline constexpr const char* encryption_key_id_key = "busway.encryption_key_id";

inline StorageCodec::Settings encoding_of(const jetstream::StreamInfo& events) {
  const auto key_id = events.metadata.find(encryption_key_id_key);
  return {events.metadata.contains(compression_key),
          key_id == events.metadata.end() ? "" : key_id->second};
}

}  // namespace busway::nats
