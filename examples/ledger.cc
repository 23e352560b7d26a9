// A ledger that scales out. Run any number of workers: each account's entries are booked one at a
// time and in order, because the account is the subject of its events.
//
//   ledger nats://localhost:4222 post
//   ledger nats://localhost:4222 work ledger.db &
//   ledger nats://localhost:4222 work ledger.db

#include <sqlite3.h>

#include <iostream>
#include <memory>
#include <string>
#include <thread>

#include <busway/busway.h>

namespace {

// Stands in for the database that all workers share.
class Accounts {
 public:
  explicit Accounts(const std::string& file) {
    sqlite3* database = nullptr;
    sqlite3_open(file.c_str(), &database);
    database_.reset(database);
    sqlite3_busy_timeout(database, 10'000);
    run("PRAGMA synchronous = OFF");
    run("CREATE TABLE IF NOT EXISTS accounts(name PRIMARY KEY, balance, last_entry)");
  }

  // After a crash an event can come again, so only the account's next entry has any effect.
  void book(const busway::Event& entry) {
    const std::string account(entry.subject());
    run("INSERT OR IGNORE INTO accounts VALUES(?1, 0, 0)", account);
    run("UPDATE accounts SET balance = balance + (?2 ->> 'amount'), last_entry = last_entry + 1 "
        "WHERE name = ?1 AND last_entry + 1 = (?2 ->> 'number')",
        account, entry.payload_json());
  }

  [[nodiscard]] std::int64_t total() { return run("SELECT sum(balance) FROM accounts"); }

 private:
  std::int64_t run(const char* sql, const std::string& first = {}, const std::string& second = {}) {
    sqlite3_stmt* statement = nullptr;
    sqlite3_prepare_v2(database_.get(), sql, -1, &statement, nullptr);
    sqlite3_bind_text(statement, 1, first.c_str(), -1, nullptr);
    sqlite3_bind_text(statement, 2, second.c_str(), -1, nullptr);
    const int status = sqlite3_step(statement);
    const std::int64_t value = sqlite3_column_int64(statement, 0);
    sqlite3_finalize(statement);
    if (status != SQLITE_ROW && status != SQLITE_DONE) {
      throw std::runtime_error(sqlite3_errmsg(database_.get()));
    }
    return value;
  }

  std::unique_ptr<sqlite3, decltype(&sqlite3_close)> database_{nullptr, sqlite3_close};
};

// Each of ten accounts gets ten deposits of 100, and after each a withdrawal of 30.
void post(busway::Bus& bus) {
  for (int number = 1; number <= 20; ++number) {
    const bool is_deposit = number % 2 == 1;
    const std::string entry =
        R"({"number":)" + std::to_string(number) + R"(,"amount":)" + (is_deposit ? "100}" : "-30}");
    for (int account = 0; account < 10; ++account) {
      bus.publish_async({.type = is_deposit ? "ledger.deposit" : "ledger.withdrawal",
                         .subject = "account-" + std::to_string(account)},
                        busway::Json{entry});
    }
  }
  bus.flush();
}

void work(busway::Bus& bus, const std::string& file) {
  Accounts accounts(file);
  const auto member = bus.subscribe(
      {.name = "ledger", .channels = {"ledger.*"}, .retry = {.max_attempts = 0}},
      [&](const busway::Event& entry) {
        std::this_thread::sleep_for(std::chrono::milliseconds(10));  // A fraud check, say.
        accounts.book(entry);
      });
  bus.wait_idle();  // A real worker would run until it is told to stop.
  std::cout << "booked " << member.stats().handled << " entries here; the ledger's total is "
            << accounts.total() << '\n';
}

}  // namespace

int main(int argc, char** argv) try {
  const std::string role = argc > 2 ? argv[2] : "";
  if (role == "post") {
    post(*busway::open(argv[1]));
  } else if (role == "work" && argc > 3) {
    work(*busway::open(argv[1]), argv[3]);
  } else {
    std::cerr << "usage: ledger ADDRESS post | ledger ADDRESS work DATABASE\n";
    return 2;
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
