#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "jetstream/api.h"

namespace busway::jetstream {

/// A key-value store whose keys are subjects, in a stream that keeps each subject's newest message.
/// A value's revision is its sequence.
class Records {
 public:
  Records(Api api, std::string stream) : api_(std::move(api)), stream_(std::move(stream)) {}

  [[nodiscard]] std::optional<StoredMessage> get(const std::string& subject) const {
    return api_.last_message(stream_, subject);
  }
  [[nodiscard]] std::vector<StoredMessage> list(const std::string& filter) const;

  void put(const std::string& subject, std::string_view value) const;
  /// Compare-and-set: stores the value only if the current revision is `revision`, where 0 means no
  /// value. Returns the new revision, or nothing on a conflict. The conflict may be with this
  /// call's own earlier try, so read the value to find out.
  [[nodiscard]] std::optional<std::uint64_t> replace(const std::string& subject,
                                                     std::uint64_t revision,
                                                     std::string_view value) const;

  void erase(const StoredMessage& record) const;
  void erase(const std::string& subject) const;

 private:
  Api api_;
  std::string stream_;
};

}  // namespace busway::jetstream
