#include "bindings/journal/stored_schedule.h"

#include "base/crypto.h"
#include "base/thread.h"
#include "bus/delivery/log.h"
#include "bus/encoding/encode.h"

namespace busway::journal {
namespace {

using namespace std::chrono_literals;
using std::chrono::system_clock;

std::string identity_of(std::string_view id, std::string_view tenant) {
  return sha256(fmt::format("{}:{}{}", tenant.size(), tenant, id)).substr(0, 16);
}

std::string scheduled_place(std::int64_t due) { return fmt::format("scheduled {}", due); }

std::int64_t nanos_now() { return WallTime(system_clock::now()).time_since_epoch().count(); }

std::uint64_t sum_of_rows(sqlite::Rows rows) {
  std::uint64_t sum = 0;
  while (rows.next()) sum += rows.number(0);
  return sum;
}

}  // namespace

StoredSchedule::StoredSchedule(Storage& storage, Appender& appender)
    : storage_(storage),
      appender_(appender),
      bytes_(storage.database.read([](sqlite::Connection& sql) {
        return sql.number("SELECT sum(length(event)) FROM scheduled");
      })) {}

void StoredSchedule::start() {
  const MutexLock lock(mutex_);
  has_news_ = true;
  added_.notify_one();
  if (bytes_ > 0 && !thread_.joinable() && admission_ == Admission::everyone)
    thread_ = start_thread("busway-schedule", [this](const std::stop_token& stop) { run(stop); });
}

void StoredSchedule::admit(Admission admission) {
  // It is joined after the lock is released.
  std::jthread ending;
  const MutexLock lock(mutex_);
  admission_ = admission;
  ending = std::move(thread_);
}

void StoredSchedule::add(std::span<const Event> events, const DueTime& due,
                         const std::stop_token& stop) {
  try {
    while (!events.empty()) {
      events = events.subspan(add_some(events, due, stop));
      start();
    }
  } catch (const Error& error) {
    throw PublishError({{error.code(), error.what(), {events.begin(), events.end()}}});
  }
}

std::size_t StoredSchedule::add_some(std::span<const Event> events, const DueTime& due,
                                     const std::stop_token& stop) {
  const CallContext context{deadline_after(storage_.options->publish_timeout), stop};
  const std::uint64_t limit = storage_.settings().scheduled_bytes();
  while (true) {
    if (const MutexLock lock(mutex_); !admits_caller(admission_, *storage_.options))
      fail(ErrorCode::closed, "the bus is closed");
    if (bytes_ + events.front().protobuf().size() <= limit) break;
    if (context.pause(5ms)) continue;
    if (stop.stop_requested()) fail(ErrorCode::cancelled, "the publish was cancelled");
    fail(ErrorCode::full, "scheduled events fill the {} bytes that the journal has for them",
         limit);
  }
  const std::int64_t time = resolve(due, system_clock::now()).time_since_epoch().count();
  std::vector<std::string> stored;
  std::uint64_t bytes = 0;
  for (const Event& event : events) {
    if (!stored.empty() && (bytes > mebibyte || bytes_ + bytes + event.protobuf().size() > limit))
      break;
    stored.push_back(storage_.codec->encrypt(std::string(event.protobuf()), scheduled_place(time)));
    bytes += stored.back().size();
  }
  bytes_ += bytes;
  try {
    storage_.database.write([&](sqlite::Connection& sql) {
      for (std::size_t i = 0; i < stored.size(); ++i) {
        const std::string identity = identity_of(events[i].id(), events[i].tenant());
        sql.change("INSERT INTO scheduled(due, identity, event) VALUES(?, ?, ?)", time,
                   sqlite::Blob{identity}, sqlite::Blob{stored[i]});
      }
    });
  } catch (const Error&) {
    bytes_ -= bytes;
    throw;
  }
  return stored.size();
}

bool StoredSchedule::cancel(std::string_view id, std::string_view tenant) {
  const std::string identity = identity_of(id, tenant);
  std::uint64_t freed = 0;
  std::uint64_t left = 0;
  const std::scoped_lock lock(due_mutex_);
  storage_.database.write([&](sqlite::Connection& sql) {
    freed = sum_of_rows(
        sql.query("DELETE FROM scheduled WHERE identity = ? AND due > ? RETURNING length(event)",
                  sqlite::Blob{identity}, nanos_now()));
    left = sql.number("SELECT count(*) FROM scheduled WHERE identity = ?", sqlite::Blob{identity});
  });
  bytes_ -= freed;
  return freed > 0 && left == 0;
}

std::uint64_t StoredSchedule::count() {
  return storage_.database.read(
      [](sqlite::Connection& sql) { return sql.number("SELECT count(*) FROM scheduled"); });
}

StoredSchedule::DueEvents StoredSchedule::read_due() {
  DueEvents found;
  const std::scoped_lock lock(due_mutex_);
  storage_.database.read([&](sqlite::Connection& sql) {
    const std::int64_t now = nanos_now();
    sqlite::Rows rows = sql.query("SELECT id, due, event FROM scheduled ORDER BY due, id");
    for (std::size_t bytes = 0; rows.next(); bytes += rows.view(2).size()) {
      const auto due = static_cast<std::int64_t>(rows.number(1));
      if (due > now || bytes > mebibyte / 4) {
        found.next = WallTime(std::chrono::nanoseconds(due));
        return;
      }
      found.ids.push_back(rows.number(0));
      found.events.push_back(owned_copy(
          EventAccess::view(storage_.codec->decode(rows.bytes(2), scheduled_place(due)))));
    }
  });
  return found;
}

void StoredSchedule::release(const DueEvents& due, const std::stop_token& stop) {
  std::size_t published = due.events.size();
  std::exception_ptr failure;
  try {
    appender_.send(due.events, Binding::Confirm::now, stop);
  } catch (const PublishError& error) {
    // Only a failure at the end leaves the earlier events certainly published.
    const std::vector<Event>& failed = error.failures().front().events;
    published = failed.back() == due.events.back() ? published - failed.size() : 0;
    failure = std::current_exception();
  }
  std::uint64_t freed = 0;
  storage_.database.write([&](sqlite::Connection& sql) {
    for (const std::uint64_t id : std::span(due.ids).first(published)) {
      freed +=
          sum_of_rows(sql.query("DELETE FROM scheduled WHERE id = ? RETURNING length(event)", id));
    }
  });
  bytes_ -= freed;
  if (failure) std::rethrow_exception(failure);
}

void StoredSchedule::run(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    WallTime next = system_clock::now() + 1s;
    try {
      const DueEvents due = read_due();
      if (!due.events.empty()) release(due, stop);
      next = std::min(next, due.next.value_or(next));
    } catch (const Error& error) {
      if (sleep_until(deadline_after(1s), stop))
        log(*storage_.options, LogLevel::warning, "scheduled events are late: {}", error.what());
    }
    MutexLock lock(mutex_);
    added_.wait_until(lock, stop, next, [&]() REQUIRES(mutex_) { return has_news_; });
    has_news_ = false;
  }
}

}  // namespace busway::journal
