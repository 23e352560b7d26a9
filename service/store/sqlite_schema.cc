#include "service/store/sqlite_schema.h"

namespace busway::service {
namespace {

constexpr const char* pragmas = R"(
  PRAGMA secure_delete = ON;
  PRAGMA cache_size = -32768;
)";

// The tables of format 1. `letters` holds the delivery records, and `shelf` is their DeliveryState.
constexpr const char* tables = R"(
  CREATE TABLE records(
    revision INTEGER PRIMARY KEY AUTOINCREMENT, space TEXT NOT NULL, key TEXT NOT NULL,
    value BLOB NOT NULL, UNIQUE(space, key));
  CREATE TABLE logs(
    log INTEGER PRIMARY KEY AUTOINCREMENT, tenant TEXT NOT NULL UNIQUE, first INTEGER DEFAULT 1,
    last INTEGER DEFAULT 0, durable INTEGER DEFAULT 0, bytes INTEGER DEFAULT 0,
    letter_bytes INTEGER DEFAULT 0);
  -- place is (log << 40) + Seq.
  CREATE TABLE entries(
    place INTEGER PRIMARY KEY, log INTEGER, id BLOB, durable INTEGER, data BLOB, UNIQUE(log, id));
  CREATE TABLE letters(
    position INTEGER PRIMARY KEY AUTOINCREMENT, log INTEGER, subscription TEXT, shelf INTEGER,
    seq INTEGER, data BLOB);
  CREATE INDEX letters_in_order ON letters(log, subscription, shelf);
  CREATE INDEX letters_by_event ON letters(log, seq);
)";

// `overhead` is the disk space beyond its data that a row counts toward its limit. Rows from format
// 1 keep 0, so the upgrade pushes no log over its limit. The table `overflow` holds the records of
// an OverflowStore.
constexpr const char* changes_of_format_2 = R"(
  ALTER TABLE entries ADD COLUMN overhead INTEGER DEFAULT 0;
  ALTER TABLE letters ADD COLUMN overhead INTEGER DEFAULT 0;
  CREATE TABLE overflow(
    revision INTEGER PRIMARY KEY AUTOINCREMENT, log INTEGER, kind INTEGER, key TEXT, value BLOB,
    UNIQUE(log, kind, key));
  CREATE INDEX overflow_in_order ON overflow(log, kind);
)";

// The table `history` holds the blocks of a HistoryStore.
constexpr const char* changes_of_format_3 = R"(
  ALTER TABLE logs ADD COLUMN history_bytes INTEGER DEFAULT 0;
  CREATE TABLE history(position INTEGER PRIMARY KEY, log INTEGER, bucket INTEGER, data BLOB);
  CREATE INDEX history_by_bucket ON history(log, bucket);
)";

}  // namespace

const sqlite::Schema& node_schema() {
  static const sqlite::Schema schema{
      .file = "busway.db",
      .lock_file = "lock",
      .when_in_use = "another node; to run several, use --nats",
      .pragmas = pragmas,
      .trial_insert = "INSERT INTO records(space, key, value) VALUES('trial', '', zeroblob(?))",
      .trial_delete = "DELETE FROM records WHERE space = 'trial'",
      .migrations = {tables, changes_of_format_2, changes_of_format_3}};
  return schema;
}

}  // namespace busway::service
