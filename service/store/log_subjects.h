#pragma once

#include <fmt/format.h>

#include <string>
#include <string_view>

#include "base/crypto.h"
#include "base/text.h"

// How the subjects of a log's stream end. They depend on the event's ID, so a search for an ID
// reads only a small part of the stream.
namespace busway::service {

inline std::string hash_of_id(std::string_view id) { return hex(sha256(id).substr(0, 16)); }

/// A durable entry has its hash as a subject of its own. A subject for each of the others would
/// cost the server too much memory, so they share 64.
inline std::string shared_subject_of(std::string_view hash) {
  return fmt::format("id.{}", std::stoul(std::string(hash.substr(0, 2)), nullptr, 16) % 64);
}
inline constexpr std::string_view all_shared_subjects = "id.*";
/// Version 0.1 stored every entry that is not durable on this one.
inline constexpr std::string_view oldest_shared_subject = "live";

}  // namespace busway::service
