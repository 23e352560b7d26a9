#include "bindings/journal/stored_parking.h"

#include "base/stored_record.h"
#include "bus/delivery/parked_record.h"

namespace busway::journal {
namespace {

std::string to_record(const ParkedEvent& parked) {
  return encode_record(to_parked_record<records::ParkedEvent>(parked));
}

}  // namespace

std::string StoredParking::place_of(std::uint64_t order) const {
  return fmt::format("parked {} {}", order, group_);
}

ParkedEvent StoredParking::decode_row(const sqlite::Rows& row) const {
  ParkedEvent parked = from_parked_record(decode_record<records::ParkedEvent>(
      storage_.codec->decode(row.bytes(2), place_of(row.number(1)))));
  parked.id = row.number(0);
  parked.order = row.number(1);
  return parked;
}

// It reads a page at a time, so that `visit` runs without the database's lock.
void StoredParking::scan(const std::function<void(ParkedEvent)>& visit) {
  for (std::uint64_t next = 0;;) {
    std::vector<ParkedEvent> page;
    storage_.database.read([&](sqlite::Connection& sql) {
      sqlite::Rows rows = sql.query(
          "SELECT id, position, record FROM parked WHERE group_name = ? AND position >= ? "
          "ORDER BY position",
          group_, next);
      for (std::size_t bytes = 0; bytes < mebibyte && rows.next(); bytes += rows.view(2).size())
        page.push_back(decode_row(rows));
    });
    if (page.empty()) return;
    next = page.back().order + 1;
    for (ParkedEvent& parked : page) visit(std::move(parked));
  }
}

void StoredParking::write(std::span<ParkedEvent> events) {
  std::vector<std::string> records;
  for (const ParkedEvent& parked : events)
    records.push_back(storage_.codec->encrypt(to_record(parked), place_of(parked.order)));
  storage_.database.write([&](sqlite::Connection& sql) {
    for (std::size_t i = 0; i < events.size(); ++i) {
      sql.change("REPLACE INTO parked(group_name, position, record) VALUES(?, ?, ?)", group_,
                 events[i].order, sqlite::Blob{records[i]});
      events[i].id = sql.last_row();
    }
  });
}

std::vector<std::optional<Event>> StoredParking::read(std::span<const std::uint64_t> ids) {
  std::vector<std::optional<Event>> events(ids.size());
  storage_.database.read([&](sqlite::Connection& sql) {
    for (std::size_t i = 0; i < ids.size(); ++i) {
      sqlite::Rows row = sql.query("SELECT id, position, record FROM parked WHERE id = ?", ids[i]);
      if (row.next()) events[i] = decode_row(row).event;
    }
  });
  return events;
}

void StoredParking::erase(std::span<const std::uint64_t> ids) {
  if (ids.empty()) return;
  storage_.database.write([&](sqlite::Connection& sql) {
    for (const std::uint64_t id : ids) sql.change("DELETE FROM parked WHERE id = ?", id);
  });
}

std::uint64_t StoredParking::count() {
  return storage_.database.read([&](sqlite::Connection& sql) {
    return sql.number("SELECT count(*) FROM parked WHERE group_name = ?", group_);
  });
}

std::vector<ParkedKey> StoredParking::list() {
  ParkedKeyList keys;
  scan([&](ParkedEvent parked) {
    keys.add({std::move(parked.key), 1, parked.history.attempts, std::move(parked.history.error),
              parked.due});
  });
  return keys.take_sorted();
}

std::uint64_t StoredParking::act_on_key(std::string_view key, ParkedKeyAction action) {
  std::vector<ParkedEvent> changed;
  std::uint64_t events = 0;
  scan([&](ParkedEvent parked) {
    if (parked.key != key) return;
    ++events;
    if (action == ParkedKeyAction::dead_letter) {
      parked.history.error = operator_reason(parked.history.error);
      parked.history.give_up = true;
    } else if (!parked.due.is_set()) {
      return;
    }
    parked.due = {};
    changed.push_back(std::move(parked));
  });
  if (!changed.empty()) write(changed);
  return events;
}

}  // namespace busway::journal
