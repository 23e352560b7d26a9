#pragma once

#include <memory>
#include <string>

#include "base/storage_codec.h"
#include "base/stored_record.h"
#include "bindings/journal/journal_records.pb.h"
#include "bus/storage/database.h"

namespace busway::journal {

/// Throws Error on a format that this version does not know.
template <class Record>
Record decode_record(const std::string& bytes) {
  return parse_record<Record>(bytes, ErrorCode::conflict, [] { return "a record of the journal"; });
}

/// The journal's database and its settings, which all the other classes here use. Thread-safe.
class Storage {
 public:
  /// Creates the database if it is missing, with settings from the options. Throws Error.
  Storage(const std::string& folder, std::shared_ptr<const BusOptions> bus_options,
          sqlite::Access access);

  [[nodiscard]] records::Settings settings() const;
  /// Stores the settings that `change` leaves, and applies them. Throws Error.
  void change_settings(const std::function<void(records::Settings&)>& change);
  [[nodiscard]] std::uint64_t max_bytes() const { return max_bytes_; }

  const std::shared_ptr<const BusOptions> options;
  const std::shared_ptr<StorageCodec> codec;
  sqlite::Database database;

 private:
  [[nodiscard]] records::Settings first_settings() const;
  void apply(const records::Settings& settings) REQUIRES(mutex_);

  mutable Mutex mutex_;
  records::Settings settings_ GUARDED_BY(mutex_);
  std::atomic<std::uint64_t> max_bytes_ = 0;
};

}  // namespace busway::journal
