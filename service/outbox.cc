#include <condition_variable>
#include <set>

#include <busway/outbox.h>

#include "base/mutex.h"
#include "base/thread.h"
#include "bus/delivery/log.h"
#include "bus/encoding/encode.h"
#include "bus/storage/sqlite.h"
#include "service/common/errors.h"
#include "service/common/unix_time.h"

namespace busway {
namespace {

using namespace std::chrono_literals;

constexpr std::uint64_t row_format = 1;
constexpr std::size_t max_batch_rows = 500;
constexpr std::size_t max_batch_bytes = 4 * mebibyte;

constexpr const char* create_outbox = R"(
  CREATE TABLE IF NOT EXISTS busway_outbox(
    position INTEGER PRIMARY KEY, format INTEGER NOT NULL, event BLOB NOT NULL, refusal TEXT))";

// Consecutive rows of one tenant. The three vectors have one element for each row.
struct OutboxBatch {
  std::vector<std::uint64_t> positions;
  std::vector<Event> events;
  /// Why each event was refused, or an empty text if it was stored.
  std::vector<std::string> refusals;
};

// Gives the events to the intake, and records why any was refused. A batch that is refused as a
// whole is halved until the events at fault are found. Throws on a temporary error.
// NOLINTNEXTLINE(misc-no-recursion)
void submit_batch(const Intake& intake, std::span<const Event> events,
                  std::span<std::string> refusals) {
  try {
    const std::vector<Receipt> receipts = intake(events);
    if (receipts.size() != events.size())
      fail(ErrorCode::unavailable, "the intake did not return a receipt for each event");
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
    submit_batch(intake, events.first(half), refusals.first(half));
    submit_batch(intake, events.subspan(half), refusals.subspan(half));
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
    thread_ = start_thread("busway-outbox", [this](const std::stop_token& stop) { run(stop); });
  }

  bool flush(std::chrono::milliseconds timeout) {
    MutexLock lock(mutex_);
    const std::uint64_t ticket = ++last_flush_ticket_;
    changed_.notify_all();
    return changed_.wait_until(lock, deadline_after(timeout),
                               [&]() REQUIRES(mutex_) { return done_flush_ticket_ >= ticket; });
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
      MutexLock lock(mutex_);
      const std::uint64_t ticket = last_flush_ticket_;
      lock.unlock();
      try {
        const bool found_any = relay_batch();
        backoff = 0ms;
        last_failure.clear();
        if (found_any) continue;
        lock.lock();
        if (full_tenants_.empty()) done_flush_ticket_ = ticket;
        changed_.notify_all();
        changed_.wait_for(lock, stop, options_.poll,
                          [&]() REQUIRES(mutex_) { return last_flush_ticket_ > ticket; });
      } catch (const std::exception& error) {
        if (std::exchange(last_failure, error.what()) != error.what())
          report(options_.logger, LogLevel::warning, "the outbox waits: {}", error.what());
        backoff = std::clamp<std::chrono::milliseconds>(backoff * 2, 50ms, 2s);
        sleep_until(deadline_after(backoff), stop);
      }
    }
  }

  OutboxBatch read_oldest_batch() {
    OutboxBatch rows;
    sqlite::Rows found = database_.query(
        "SELECT position, format, event FROM busway_outbox WHERE position > ? AND refusal IS NULL "
        "ORDER BY position",
        passed_over_through_);
    for (std::size_t bytes = 0;
         rows.events.size() < max_batch_rows && bytes < max_batch_bytes && found.next();) {
      if (found.number(1) != row_format)
        refuse("a row has format {}, and this version reads only {}", found.number(1), row_format);
      Event event = owned_copy(view_event(found.bytes(2)));
      if (rows.events.empty() && full_tenants_.contains(event.tenant())) {
        passed_over_through_ = found.number(0);
        continue;
      }
      if (!rows.events.empty() && event.tenant() != rows.events[0].tenant()) break;
      bytes += event.protobuf().size();
      rows.positions.push_back(found.number(0));
      rows.events.push_back(std::move(event));
    }
    rows.refusals.resize(rows.events.size());
    return rows;
  }

  // The tenant's rows wait, in their order, while those of other tenants go on.
  void pass_over(std::string_view tenant, const Error& error) {
    full_tenants_.emplace(tenant);
    retry_full_tenants_at_ = deadline_after(1s);
    if (Clock::now() < next_full_warning_) return;
    next_full_warning_ = deadline_after(1min);
    report(options_.logger, LogLevel::warning, "the outbox's events of the tenant {} wait: {}",
           quote(tenant), error.what());
  }

  // Returns false if there was nothing to relay.
  bool relay_batch() {
    if (Clock::now() >= retry_full_tenants_at_) {
      full_tenants_.clear();
      passed_over_through_ = 0;
    }
    OutboxBatch rows = read_oldest_batch();
    if (rows.events.empty()) return false;
    try {
      submit_batch(intake_, rows.events, rows.refusals);
    } catch (const Error& error) {
      if (error.code() != ErrorCode::full) throw;
      pass_over(rows.events[0].tenant(), error);
      return true;
    }
    database_.transaction([&] {
      for (std::size_t i = 0; i < rows.events.size(); ++i) {
        // Another relay may have deleted the row, and a new row may have reused its position.
        const sqlite::Blob event{rows.events[i].protobuf()};
        if (rows.refusals[i].empty()) {
          database_.change("DELETE FROM busway_outbox WHERE position = ? AND event = ?",
                           rows.positions[i], event);
          continue;
        }
        database_.change("UPDATE busway_outbox SET refusal = ? WHERE position = ? AND event = ?",
                         rows.refusals[i], rows.positions[i], event);
        report(options_.logger, LogLevel::error,
               "the event {} was refused, and stays in the outbox: {}", quote(rows.events[i].id()),
               rows.refusals[i]);
      }
    });
    return true;
  }

  sqlite::Connection database_;
  const Intake intake_;
  const OutboxRelayOptions options_;
  // Only the thread uses these four.
  std::set<std::string, std::less<>> full_tenants_;
  /// Every row up to this position is of one of those tenants.
  std::uint64_t passed_over_through_ = 0;
  Deadline retry_full_tenants_at_;
  Deadline next_full_warning_;
  Mutex mutex_;
  std::condition_variable_any changed_;
  // Each call of `flush` takes a ticket, which is done once a later scan has found no rows.
  std::uint64_t last_flush_ticket_ GUARDED_BY(mutex_) = 0;
  std::uint64_t done_flush_ticket_ GUARDED_BY(mutex_) = 0;
  std::jthread thread_;
};

OutboxRelay::OutboxRelay(const std::string& database_file, Intake intake,
                         OutboxRelayOptions options)
    : worker_(std::make_unique<Worker>(database_file, std::move(intake), std::move(options))) {}

OutboxRelay::~OutboxRelay() = default;

bool OutboxRelay::flush(std::chrono::milliseconds timeout) { return worker_->flush(timeout); }

}  // namespace busway
