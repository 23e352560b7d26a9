#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "service/store/store.h"

namespace busway::service {

/// The records of one tenant's overflow. It takes space only as it is used. Each kind of record has
/// its own keys, which are single tokens. The contract in store.h applies to every call.
class OverflowStore {
 public:
  /// A stored::OverflowIndexEntry, a stored::OverflowBlock or a stored::Gaps.
  enum class Kind : std::uint8_t { index, block, gaps };

  virtual ~OverflowStore() = default;

  /// Must have been called once, on any node, before the other calls. Idempotent.
  virtual void create() = 0;
  /// Replaces the records that have the same keys. Throws `full` if the store has no space.
  virtual void put(Kind kind, std::span<const Record> records) = 0;
  /// Returns an empty text if there is no such record.
  virtual std::string get(Kind kind, const std::string& key) = 0;
  /// One page of the records that were put after the revision, in the order of writing.
  virtual std::vector<Record> put_since(Kind kind, std::uint64_t revision) = 0;
  virtual void erase(Kind kind, std::span<const std::string> keys) = 0;

  /// Whether the disk, or the NATS server, has this many bytes besides what is in use or reserved.
  virtual bool has_free_space(std::uint64_t bytes) = 0;
  /// Returns the space of erased records. Only the job that writes the overflow may call it.
  virtual void shrink() = 0;
};

}  // namespace busway::service
