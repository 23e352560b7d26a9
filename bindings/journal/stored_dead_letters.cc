#include "bindings/journal/stored_dead_letters.h"

#include "bus/delivery/subscriber_config.h"
#include "bus/encoding/encode.h"
#include "bus/event/event_access.h"

namespace busway::journal {
namespace {

std::string to_record(const DeadLetter& dead_letter) {
  records::DeadLetter record;
  if (dead_letter.event) {
    record.set_event(std::string(dead_letter.event->protobuf()));
  } else {
    record.set_unreadable(dead_letter.unreadable);
  }
  record.set_reason(dead_letter.reason);
  record.set_attempts(dead_letter.attempts);
  record.set_first_failure_unix_nanos(unix_nanos(dead_letter.first_failure));
  record.set_last_failure_unix_nanos(unix_nanos(dead_letter.last_failure));
  return encode_record(std::move(record));
}

std::string dead_letter_place(std::string_view subscriber) {
  return fmt::format("dead {}", subscriber);
}

}  // namespace

StoredDeadLetters::StoredDeadLetters(Storage& storage) : storage_(storage) { count_usage(); }

void StoredDeadLetters::count_usage() {
  std::map<std::string, std::uint64_t, std::less<>> usage;
  storage_.database.read([&](sqlite::Connection& sql) {
    sqlite::Rows rows =
        sql.query("SELECT subscriber, sum(length(record)) FROM dead_letters GROUP BY subscriber");
    while (rows.next()) usage[rows.bytes(0)] = rows.number(1);
  });
  const MutexLock lock(mutex_);
  bytes_by_subscriber_ = std::move(usage);
}

void StoredDeadLetters::remove_orphans() {
  storage_.database.write([](sqlite::Connection& sql) {
    sql.change(
        "DELETE FROM dead_letters WHERE subscriber GLOB ? || '*' AND subscriber NOT IN "
        "(SELECT name FROM groups)",
        unnamed_prefix);
  });
  count_usage();
}

std::uint64_t StoredDeadLetters::bytes_of(std::string_view subscriber) {
  const MutexLock lock(mutex_);
  const auto found = bytes_by_subscriber_.find(subscriber);
  return found == bytes_by_subscriber_.end() ? 0 : found->second;
}

std::uint64_t StoredDeadLetters::bytes() {
  const MutexLock lock(mutex_);
  std::uint64_t total = 0;
  for (const auto& [subscriber, bytes] : bytes_by_subscriber_) total += bytes;
  return total;
}

// The budget can be passed by one dead letter, if that alone is larger than the budget.
void StoredDeadLetters::add(DeadLetter& dead_letter, std::string_view /*token*/,
                            const std::stop_token& /*stop*/) {
  const std::uint64_t limit = budget();
  const std::uint64_t size = to_record(dead_letter).size();
  while (bytes_of(dead_letter.subscriber) + (size > limit ? 0 : size) > limit) {
    if (!storage_.options->evict_dead_letters) refuse_dead_letter(dead_letter.subscriber, limit);
    if (const auto oldest = next(0, dead_letter.subscriber)) remove(*oldest);
  }
  add_all({&dead_letter, 1});
}

void StoredDeadLetters::add_all(std::span<DeadLetter> dead_letters) {
  if (dead_letters.empty()) return;
  std::vector<std::string> records;
  for (DeadLetter& dead_letter : dead_letters) {
    if (dead_letter.event) dead_letter.original_subject = dead_letter.event->type();
    records.push_back(
        storage_.codec->encrypt(to_record(dead_letter), dead_letter_place(dead_letter.subscriber)));
  }
  storage_.database.write([&](sqlite::Connection& sql) {
    for (std::size_t i = 0; i < records.size(); ++i) {
      sql.change("INSERT INTO dead_letters(subscriber, record) VALUES(?, ?)",
                 dead_letters[i].subscriber, sqlite::Blob{records[i]});
      dead_letters[i].id = sql.last_row();
    }
  });
  const MutexLock lock(mutex_);
  for (std::size_t i = 0; i < records.size(); ++i)
    bytes_by_subscriber_[dead_letters[i].subscriber] += records[i].size();
}

DeadLetter StoredDeadLetters::decode_row(const sqlite::Rows& row) const {
  DeadLetter dead_letter{.id = row.number(0), .subscriber = row.bytes(1)};
  try {
    const auto record = decode_record<records::DeadLetter>(
        storage_.codec->decode(row.bytes(2), dead_letter_place(dead_letter.subscriber)));
    dead_letter.unreadable = record.unreadable();
    dead_letter.reason = record.reason();
    dead_letter.attempts = record.attempts();
    dead_letter.first_failure = from_unix_nanos(record.first_failure_unix_nanos());
    dead_letter.last_failure = from_unix_nanos(record.last_failure_unix_nanos());
    if (record.has_event()) {
      dead_letter.event = owned_copy(EventAccess::view(record.event()));
      dead_letter.original_subject = dead_letter.event->type();
    }
  } catch (const Error& error) {
    // One that cannot be read must not hide the later ones, and a purge must be able to remove it.
    dead_letter.reason = error.what();
  }
  return dead_letter;
}

std::optional<DeadLetter> StoredDeadLetters::next(std::uint64_t after,
                                                  std::string_view subscriber) {
  return storage_.database.read([&](sqlite::Connection& sql) {
    sqlite::Rows row =
        subscriber.empty()
            ? sql.query("SELECT id, subscriber, record FROM dead_letters WHERE id > ? ORDER BY id",
                        after)
            : sql.query(
                  "SELECT id, subscriber, record FROM dead_letters "
                  "WHERE subscriber = ? AND id > ? ORDER BY id",
                  subscriber, after);
    return row.next() ? std::optional(decode_row(row)) : std::nullopt;
  });
}

std::uint64_t StoredDeadLetters::last_id() {
  return storage_.database.read([](sqlite::Connection& sql) {
    return sql.number("SELECT seq FROM sqlite_sequence WHERE name = 'dead_letters'");
  });
}

std::uint64_t StoredDeadLetters::count() {
  return storage_.database.read(
      [](sqlite::Connection& sql) { return sql.number("SELECT count(*) FROM dead_letters"); });
}

std::uint64_t StoredDeadLetters::count_of(const std::string& subscriber) {
  return storage_.database.read([&](sqlite::Connection& sql) {
    return sql.number("SELECT count(*) FROM dead_letters WHERE subscriber = ?", subscriber);
  });
}

bool StoredDeadLetters::contains(std::uint64_t id) {
  return storage_.database.read([&](sqlite::Connection& sql) {
    return sql.number("SELECT 1 FROM dead_letters WHERE id = ?", id) == 1;
  });
}

bool StoredDeadLetters::remove(const DeadLetter& dead_letter) {
  std::uint64_t freed = 0;
  storage_.database.write([&](sqlite::Connection& sql) {
    freed = sql.number("SELECT length(record) FROM dead_letters WHERE id = ?", dead_letter.id);
    sql.change("DELETE FROM dead_letters WHERE id = ?", dead_letter.id);
  });
  const MutexLock lock(mutex_);
  auto& bytes = bytes_by_subscriber_[dead_letter.subscriber];
  bytes -= freed;
  if (bytes == 0) bytes_by_subscriber_.erase(dead_letter.subscriber);
  return freed > 0;
}

}  // namespace busway::journal
