// When a failed webhook is tried again, tested directly by passing in the time.

#include "service/webhooks/due_retries.h"

#include "bus/storage/sqlite.h"
#include "service/webhooks/retry_schedule.h"
#include "tests/common/world.h"
#include "tests/support/scratch.h"

namespace busway::test {

namespace {

using service::DeliveryState;
using service::Millis;
using Seqs = std::vector<std::uint64_t>;

struct StoredRetries {
  StoredRetries() { store->create_tenant("tenant", mebibyte); }

  void add(std::uint64_t seq, Millis due, DeliveryState state = DeliveryState::queued) const {
    service::Entry entry(
        Event({.type = "test.event", .tenant = "tenant", .source = "test"}, Json{"{}"}), 0, 0);
    entry.seq = seq;
    service::stored::Delivery delivery;
    delivery.set_next_attempt(due);
    const service::DeliveryRecord record = service::make_delivery_record(state, delivery, entry);
    tenant->update_deliveries("subscription", {&record, 1}, {});
  }

  /// Polls until the queue has read every record.
  void poll(Deadline now) {
    while (queue.next_poll() <= now) queue.poll_store(now);
  }

  Seqs take(Millis now, service::PageSize size = {}) {
    Seqs seqs;
    for (const service::PendingDelivery& pending : queue.take_due({"tenant"}, size, now))
      seqs.push_back(pending.entry->seq);
    return seqs;
  }

  rig::Scratch scratch;
  const std::unique_ptr<service::Store> store =
      service::open_sqlite_store({.data = scratch.path("data"), .logger = {}});
  const std::unique_ptr<service::TenantStore> tenant = store->open_tenant("tenant", mebibyte);
  service::DueRetries queue{*tenant, "subscription"};
};

/// The wait in milliseconds after a failed attempt, or -1 if the delivery is dead.
Millis wait_after(const service::AttemptResult& result, std::uint32_t attempts,
                  std::uint32_t uncounted_attempts = 0) {
  constexpr std::array<std::chrono::milliseconds, 2> ladder{1s, 100s};
  service::stored::Delivery delivery;
  delivery.set_attempts(attempts);
  delivery.set_uncounted_attempts(uncounted_attempts);
  delivery.set_last_attempt(5000);
  if (service::schedule_retry(delivery, result, ladder) == DeliveryState::dead) return -1;
  return delivery.next_attempt() - 5000;
}

}  // namespace

TEST_CASE("retry queue: retries are taken once they are due, earliest first, a page at a time") {
  StoredRetries retries;
  retries.add(1, 300);
  retries.add(2, 100);
  retries.add(3, 200);
  retries.add(4, 100, DeliveryState::dead);
  retries.poll(Deadline(1h));
  CHECK(retries.queue.next_due() == 100);
  CHECK(retries.take(99).empty());
  CHECK(retries.take(300, {.items = 2}) == Seqs{2, 3});
  CHECK(retries.take(300) == Seqs{1});
  CHECK_FALSE(retries.queue.next_due().has_value());
}

TEST_CASE("retry queue: new records are found when they are announced, or else after a minute") {
  StoredRetries retries;
  const Deadline start(1h);
  retries.poll(start);
  retries.add(1, 100);
  retries.queue.poll_store(start + 59s);
  CHECK(retries.take(100).empty());
  retries.poll(start + 60s);
  CHECK(retries.take(100) == Seqs{1});
  retries.add(2, 100);
  retries.queue.expect_new_records();
  retries.poll(start + 60s);
  CHECK(retries.take(100) == Seqs{2});
}

TEST_CASE("retry queue: a purged record is skipped, and a failed read loses no retry") {
  StoredRetries retries;
  retries.add(1, 100);
  retries.add(2, 200);
  retries.poll(Deadline(1h));
  const auto records = retries.tenant->deliveries({"subscription"}, {});
  retries.tenant->update_deliveries("subscription", {}, {&records.at(0).position, 1});
  CHECK(retries.take(100).empty());

  sqlite::Connection sql(retries.scratch.path("data") + "/busway.db", SQLITE_OPEN_READWRITE);
  sql.run_script("ALTER TABLE letters RENAME TO missing");
  CHECK_THROWS_AS(retries.take(200), Error);
  sql.run_script("ALTER TABLE missing RENAME TO letters");
  CHECK(retries.take(200) == Seqs{2});
}

TEST_CASE(
    "retry schedule: a temporary error waits for its step of the ladder, and any other is final") {
  const auto is_near = [](Millis wait, Millis step) {
    return wait > step * 8 / 10 - 1 && wait <= step * 12 / 10 + 1;
  };
  for (const int status : {0, 408, 425, 429, 500, 503})
    CHECK(is_near(wait_after({status}, 1), 1000));
  for (const int status : {301, 400, 404, 410}) CHECK(wait_after({status}, 1) == -1);
  CHECK(wait_after({.blocked = true}, 1) == -1);
  CHECK(is_near(wait_after({503}, 2), 100'000));
  CHECK(wait_after({503}, 3) == -1);
  CHECK(is_near(wait_after({503}, 3, /*uncounted_attempts=*/2), 1000));
  CHECK(wait_after({.status = 429, .retry_after = 10s}, 1) == 10'001);
  CHECK(is_near(wait_after({.status = 429, .retry_after = 10s}, 2), 100'000));
}

}  // namespace busway::test
