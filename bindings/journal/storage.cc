#include "bindings/journal/storage.h"

#include "bus/delivery/binding.h"
#include "bus/delivery/service_hooks.h"

namespace busway::journal {
namespace {

constexpr const char* journal_tables = R"(
  CREATE TABLE settings(only_row INTEGER PRIMARY KEY, record BLOB);
  -- `last` is the block's last sequence, and `bytes` is what it counts toward the size limit.
  CREATE TABLE blocks(
    last INTEGER PRIMARY KEY, events INTEGER, bytes INTEGER, header BLOB, data BLOB);
  -- The sums over the blocks up to the sequence `through`.
  CREATE TABLE totals(through INTEGER, events INTEGER, bytes INTEGER);
  INSERT INTO totals VALUES(0, 0, 0);
  CREATE TABLE groups(name TEXT PRIMARY KEY, record BLOB);
  CREATE TABLE dead_letters(id INTEGER PRIMARY KEY AUTOINCREMENT, subscriber TEXT, record BLOB);
  CREATE INDEX dead_letters_of_subscriber ON dead_letters(subscriber);
  -- `position` is the event's place in its group's order of delivery.
  CREATE TABLE parked(
    id INTEGER PRIMARY KEY AUTOINCREMENT, group_name TEXT, position INTEGER, record BLOB,
    UNIQUE(group_name, position));
  -- `due` is in nanoseconds since 1970, and `identity` is a hash of the tenant and the ID.
  CREATE TABLE scheduled(id INTEGER PRIMARY KEY, due INTEGER, identity BLOB, event BLOB);
  CREATE INDEX scheduled_by_due ON scheduled(due);
  CREATE INDEX scheduled_by_identity ON scheduled(identity);
)";

const sqlite::Schema& journal_schema() {
  static const sqlite::Schema schema{
      .file = journal_file,
      .lock_file = "journal.lock",
      .when_in_use = "another bus; stop the program that has it open, or use NATS to share a bus",
      .pragmas = "PRAGMA secure_delete = FAST; PRAGMA cache_size = -8192;",
      .trial_insert = "INSERT INTO settings VALUES(2, zeroblob(?))",
      .trial_delete = "DELETE FROM settings WHERE only_row = 2",
      .migrations = {journal_tables}};
  return schema;
}

}  // namespace

Storage::Storage(const std::string& folder, std::shared_ptr<const BusOptions> bus_options,
                 sqlite::Access access)
    : options(std::move(bus_options)),
      codec(make_storage_codec(*options)),
      database(folder, journal_schema(), options->logger, access) {
  const std::string stored = database.read([](sqlite::Connection& sql) {
    sqlite::Rows rows = sql.query("SELECT record FROM settings WHERE only_row = 1");
    return rows.next() ? rows.bytes(0) : "";
  });
  if (stored.empty() && access == sqlite::Access::read_write) {
    change_settings([&](records::Settings& settings) { settings = first_settings(); });
    return;
  }
  const MutexLock lock(mutex_);
  apply(stored.empty() ? first_settings() : decode_record<records::Settings>(stored));
}

// By default, history alone never fills the disk.
records::Settings Storage::first_settings() const {
  const std::uint64_t bytes = options->jetstream.stream_bytes.value_or(
      std::clamp<std::uint64_t>(database.free_disk_bytes() / 2, 4 * mebibyte, 4096 * mebibyte));
  if (bytes < mebibyte) refuse("stream_bytes must be at least 1 MiB");
  if (options->jetstream.history.count() < 0) refuse("history cannot be negative");
  records::Settings settings;
  settings.set_max_bytes(bytes);
  settings.set_history_millis(options->jetstream.history.count());
  // The disk limits a journal's rate, and no plain NATS client reads it. With encryption, the size
  // of compressed data can tell something of its content, so there the user decides.
  settings.set_compress(options->compress || !codec->encrypts());
  settings.set_key_id(codec->settings().key_id);
  settings.set_dead_letter_bytes(
      options->dead_letter_bytes.value_or(std::max<std::uint64_t>(bytes / 8, 4 * mebibyte)));
  settings.set_scheduled_bytes(std::max<std::uint64_t>(bytes / 4, 4 * mebibyte));
  return settings;
}

records::Settings Storage::settings() const {
  const MutexLock lock(mutex_);
  return settings_;
}

void Storage::change_settings(const std::function<void(records::Settings&)>& change) {
  const MutexLock lock(mutex_);
  records::Settings settings = settings_;
  change(settings);
  const std::string record = encode_record(settings);
  database.write([&](sqlite::Connection& sql) {
    sql.change("REPLACE INTO settings VALUES(1, ?)", sqlite::Blob{record});
  });
  apply(settings);
}

void Storage::apply(const records::Settings& settings) {
  settings_ = settings;
  max_bytes_ = settings.max_bytes();
  codec->apply({settings.compress(), settings.key_id()});
}

}  // namespace busway::journal
