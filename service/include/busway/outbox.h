#pragma once

#include <chrono>
#include <memory>
#include <string>

#include <busway/options.h>
#include <busway/receipt.h>

struct sqlite3;  // NOLINT(*-identifier-naming)

namespace busway {

/// Writes the event to the table `busway_outbox`, which it creates when missing, inside whatever
/// transaction is open on the connection. So the event is published if and only if that commits.
/// Throws Error.
void add_to_outbox(sqlite3* database, const Event& event);

struct OutboxRelayOptions {
  /// How often it looks for rows while the outbox is empty.
  std::chrono::milliseconds poll{100};
  Logger logger = log_to_stderr;
};

/// Hands a database's outbox to an intake, oldest first, on a thread and a connection of its own.
/// It deletes a row only once the intake has stored its event, and keeps trying while the intake is
/// unavailable. While the intake has no space for one tenant, only that tenant's rows wait. A row
/// that the intake refuses permanently stays, with the reason in its column `refusal`, and does not
/// block later rows. Set that column to NULL to have the row tried again. Thread-safe.
///
/// The relay writes to the database, so give your own connections a busy timeout, and begin with
/// BEGIN IMMEDIATE: the timeout does not cover a transaction that reads before it writes.
class OutboxRelay {
 public:
  /// Throws Error when the file cannot be opened.
  OutboxRelay(const std::string& database_file, Intake intake, OutboxRelayOptions options = {});
  OutboxRelay(const OutboxRelay&) = delete;
  OutboxRelay& operator=(const OutboxRelay&) = delete;
  /// Waits for a call of the intake that is under way. Remaining rows stay for the next relay.
  ~OutboxRelay();

  /// Wakes the relay, and waits until each row committed so far is stored or refused. Returns false
  /// on a timeout.
  bool flush(std::chrono::milliseconds timeout = std::chrono::seconds(30));

 private:
  class Worker;
  std::unique_ptr<Worker> worker_;
};

}  // namespace busway
