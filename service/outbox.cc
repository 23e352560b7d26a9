#include <condition_variable>
#include <mutex>
#include <thread>

#include <busway/outbox.h>

#include "bus/event/event_wire.h"
#include "service/common.h"
#include "service/store/sqlite.h"

namespace busway {
namespace {

using service::report;
namespace sqlite = service::sqlite;
using namespace std::chrono_literals;

constexpr std::uint64_t row_format = 1;
constexpr std::size_t rows_at_once = 500;
constexpr std::size_t bytes_at_once = 4 * mebibyte;

constexpr const char* create_outbox = R"(
  CREATE TABLE IF NOT EXISTS busway_outbox(
    position INTEGER PRIMARY KEY, format INTEGER NOT NULL, event BLOB NOT NULL, refusal TEXT))";

struct Rows {
  std::vector<std::uint64_t> positions;
  std::vector<Event> events;
  /// Empty for an event that is stored.
  std::vector<std::string> refusals;
};

// Throws when the intake is away.
// NOLINTNEXTLINE(misc-no-recursion)
void hand_over(const Intake& intake, std::span<const Event> events,
               std::span<std::string> refusals) {
  try {
    const std::vector<Receipt> receipts = intake(events);
    if (receipts.size() != events.size())
      fail(ErrorCode::unavailable, "the intake did not answer for each event");
    for (std::size_t i = 0; i < events.size(); ++i) {
      if (receipts[i].status == Receipt::Status::conflict)
        refusals[i] = service::describe_conflict(receipts[i]);
    }
  } catch (const Error& error) {
    const ErrorCode code = error.code();
    if (code != ErrorCode::invalid && code != ErrorCode::too_large && code != ErrorCode::not_found)
      throw;
    if (events.size() == 1 || code == ErrorCode::not_found) {
      std::ranges::fill(refusals, error.what());
      return;
    }
    const std::size_t half = events.size() / 2;
    hand_over(intake, events.first(half), refusals.first(half));
    hand_over(intake, events.subspan(half), refusals.subspan(half));
  }
}

}  // namespace

void add_to_outbox(sqlite3* database, const Event& event) {
  sqlite::Connection connection(database);
  connection.change(create_outbox);
  connection.change("INSERT INTO busway_outbox(format, event) VALUES(?, ?)", row_format,
                    sqlite::Blob{event.protobuf()});
}

class OutboxRelay::Worker {
 public:
  Worker(const std::string& file, Intake intake, OutboxRelayOptions options)
      : database_(file, SQLITE_OPEN_READWRITE),
        intake_(std::move(intake)),
        options_(std::move(options)) {
    database_.change(create_outbox);
    warn_of_refused_rows();
    thread_ = std::jthread([this](const std::stop_token& stop) { run(stop); });
  }

  bool flush(std::chrono::milliseconds timeout) {
    std::unique_lock lock(mutex_);
    const std::uint64_t ticket = ++asked_;
    changed_.notify_all();
    return changed_.wait_until(lock, deadline_after(timeout), [&] { return emptied_ >= ticket; });
  }

 private:
  void warn_of_refused_rows() {
    sqlite::Rows refused = database_.query("SELECT count(refusal) FROM busway_outbox");
    if (refused.next() && refused.number(0) > 0) {
      report(options_.logger, LogLevel::warning,
             "{} refused rows wait in busway_outbox; see its column refusal", refused.number(0));
    }
  }

  void run(const std::stop_token& stop) {
    std::string last_failure;
    for (auto backoff = 0ms; !stop.stop_requested();) {
      std::unique_lock lock(mutex_);
      const std::uint64_t ticket = asked_;
      lock.unlock();
      try {
        const bool found_any = relay_some();
        backoff = 0ms;
        last_failure.clear();
        if (found_any) continue;
        lock.lock();
        emptied_ = ticket;
        changed_.notify_all();
        changed_.wait_for(lock, stop, options_.poll, [&] { return asked_ > ticket; });
      } catch (const std::exception& error) {
        if (std::exchange(last_failure, error.what()) != error.what())
          report(options_.logger, LogLevel::warning, "the outbox waits: {}", error.what());
        backoff = std::clamp<std::chrono::milliseconds>(backoff * 2, 50ms, 2s);
        sleep_until(deadline_after(backoff), stop);
      }
    }
  }

  Rows oldest_of_one_tenant() {
    Rows rows;
    sqlite::Rows found = database_.query(
        "SELECT position, format, event FROM busway_outbox WHERE refusal IS NULL ORDER BY "
        "position");
    for (std::size_t bytes = 0;
         rows.events.size() < rows_at_once && bytes < bytes_at_once && found.next();) {
      if (found.number(1) != row_format)
        refuse("a row has format {}, and this version reads only {}", found.number(1), row_format);
      Event event = EventWire::own(EventWire::view(found.bytes(2)));
      if (!rows.events.empty() && event.tenant() != rows.events[0].tenant()) break;
      bytes += event.protobuf().size();
      rows.positions.push_back(found.number(0));
      rows.events.push_back(std::move(event));
    }
    rows.refusals.resize(rows.events.size());
    return rows;
  }

  bool relay_some() {
    Rows rows = oldest_of_one_tenant();
    if (rows.events.empty()) return false;
    hand_over(intake_, rows.events, rows.refusals);
    database_.transaction([&] {
      for (std::size_t i = 0; i < rows.events.size(); ++i) {
        // Another relay may have settled the row, and its position may have gone to a new one.
        const sqlite::Blob event{rows.events[i].protobuf()};
        if (rows.refusals[i].empty()) {
          database_.change("DELETE FROM busway_outbox WHERE position = ? AND event = ?",
                           rows.positions[i], event);
          continue;
        }
        database_.change("UPDATE busway_outbox SET refusal = ? WHERE position = ? AND event = ?",
                         rows.refusals[i], rows.positions[i], event);
        report(options_.logger, LogLevel::error, "the event {} stays in the outbox, refused: {}",
               quote(rows.events[i].id()), rows.refusals[i]);
      }
    });
    return true;
  }

  sqlite::Connection database_;
  const Intake intake_;
  const OutboxRelayOptions options_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::uint64_t asked_ = 0;
  std::uint64_t emptied_ = 0;
  std::jthread thread_;
};

OutboxRelay::OutboxRelay(const std::string& database_file, Intake intake,
                         OutboxRelayOptions options)
    : worker_(std::make_unique<Worker>(database_file, std::move(intake), std::move(options))) {}

OutboxRelay::~OutboxRelay() = default;

bool OutboxRelay::flush(std::chrono::milliseconds timeout) { return worker_->flush(timeout); }

}  // namespace busway
