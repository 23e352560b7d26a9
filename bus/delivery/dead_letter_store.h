#pragma once

#include <cstdint>
#include <optional>
#include <stop_token>
#include <string_view>

#include <busway/dead_letter.h>

namespace busway {

/// Where a binding keeps dead letters. Thread-safe. Every call may throw Error.
class DeadLetterStore {
 public:
  DeadLetterStore() = default;
  DeadLetterStore(const DeadLetterStore&) = delete;
  DeadLetterStore& operator=(const DeadLetterStore&) = delete;
  virtual ~DeadLetterStore() = default;

  /// Stores the letter, and fills in its ID and original subject. Trying again with the same
  /// `token` stores no second copy. A letter that is larger than the whole store is taken too,
  /// since nothing could make room for it.
  virtual void add(DeadLetter& letter, std::string_view token, const std::stop_token& stop) = 0;
  /// The oldest letter with a larger ID, of one subscriber or, when that is empty, of any.
  virtual std::optional<DeadLetter> next(std::uint64_t after, std::string_view subscriber) = 0;
  /// The ID most recently given out.
  virtual std::uint64_t last_id() = 0;
  virtual std::uint64_t count() = 0;
  /// False when the letter was gone already.
  virtual bool remove(const DeadLetter& letter) = 0;
};

}  // namespace busway
