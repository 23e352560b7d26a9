// The size limit of a journal, a full disk, and the folder's lock.

#include "tests/cli/program.h"
#include "tests/journal/folder.h"
#include "tests/support/faulty_disk.h"

namespace busway::test {

TEST_CASE_FIXTURE(InFolder, "an absent group holds back only the events that it is owed") {
  {
    const auto bus = open({.jetstream = {.stream_bytes = 4 * mebibyte}});
    join(*bus, {.name = "absent", .channels = {"rare"}});
    const auto busy = bus->subscribe({.name = "busy", .channels = {"bulk"}}, [](const Event&) {});
    for (int i = 0; i < 40'000; ++i) {
      if (i % 200 == 0) bus->publish_async(numbered(i / 200, "rare"));
      bus->publish_async(numbered(i, "bulk", 1000));
    }
    bus->flush();
    bus->wait_idle();
    CHECK(busy.stats().handled == 40'000);
  }
  CHECK(admin().streams().at(0).bytes < 4 * mebibyte);
  CHECK(std::filesystem::file_size(folder() + "/journal.db") < 8 * mebibyte);
  CHECK(drain(*open(), {.name = "absent", .channels = {"rare"}}) == ids_of(0, 200));
}

TEST_CASE_FIXTURE(InFolder, "a slow subscriber reads from the disk and blocks nobody") {
  const auto bus = open({.publish_timeout = 10s});
  Gate gate;
  Record seen;
  const auto slow = bus->subscribe({.name = "slow", .queue_events = 10}, gate.before(seen));
  for (int i = 0; i < 4000; ++i) bus->publish_async(numbered(i, "a", 10'000));
  bus->flush();
  CHECK(slow.stats().backlog == 4000);
  CHECK(slow.stats().publishers_blocked == 0s);
  gate.open();
  bus->wait_idle();
  CHECK(seen.entries() == ids_of(0, 4000));
}

TEST_CASE_FIXTURE(InFolder, "a journal is compressed by default") {
  open()->publish(numbered(0, "a", 100'000));
  CHECK(admin().is_compressed());
  CHECK(admin().streams().at(0).bytes < 10'000);
}

TEST_CASE_FIXTURE(InFolder, "history is trimmed by age and a backlog is not") {
  const auto bus = open({.jetstream = {.history = 1h}});
  join(*bus, {.name = "absent", .channels = {"owed"}});
  for (int i = 0; i < 10; ++i) bus->publish(numbered(i, i < 3 ? "owed" : "other"));
  CHECK(admin().streams().at(0).messages == 10);
  Admin::of(*bus)->set_history(0ms);
  CHECK(eventually([&] { return admin().streams().at(0).messages == 3; }));
  CHECK(admin().skip_backlog("absent") == 3);
  CHECK(eventually([&] { return admin().streams().at(0).bytes == 0; }));
  CHECK(admin().streams().at(0).last_sequence == 10);
}

TEST_CASE_FIXTURE(InFolder, "a group that fills the journal is named and each remedy works") {
  const auto bus = open_cramped({.publish_timeout = 100ms});
  const auto fill = [&] {
    join(*bus, {.name = "forgotten", .start = Start::Now{}});
    const Error error = thrown_by([&] {
      for (int i = 0; i < 1000; ++i) bus->publish(numbered(i, "a", 50'000));
    });
    CHECK(error.code() == ErrorCode::full);
    check_mentions(error.what(), {"\"forgotten\"", "skip its backlog"});
  };
  const Event next = numbered(0, "a", 50'000);
  fill();
  CHECK(admin().skip_backlog("forgotten") > 15);
  CHECK_NOTHROW(bus->publish(next));
  fill();
  CHECK(admin().delete_name("forgotten") > 15);
  CHECK_NOTHROW(bus->publish(next));
  fill();
  admin().resize(2 * mebibyte);
  CHECK_NOTHROW(bus->publish(next));
}

TEST_CASE_FIXTURE(InFolder, "a group expires only while a bus is open") {
  join(*open(), {.name = "brief", .expire_after = 1s});
  const auto bus = open();
  CHECK(admin().names().size() == 1);
  CHECK(eventually([&] { return admin().names().empty(); }));
}

TEST_CASE_FIXTURE(InFolder, "a full disk fails publishes clearly and the bus then goes on") {
  rig::set_disk_full(false);
  const auto bus = open();
  join(*bus, {.name = "n"});
  bus->publish(numbered_range(0, 10));
  rig::set_disk_full(true);
  const auto error = thrown_by<PublishError>([&] { bus->publish(numbered(10)); });
  CHECK(error.code() == ErrorCode::full);
  check_mentions(error.what(), {"the disk of", "is full"});
  bus->publish_async(numbered_range(11, 20));
  const auto failures = thrown_by<PublishError>([&] { bus->flush(); }).failures();
  CHECK(drain(*bus, {.name = "n"}) == ids_of(0, 10));
  check_mentions(thrown_by<Error>([&] { join(*bus, {.name = "refused"}); }).what(), {"full"});

  rig::set_disk_full(false);
  bus->publish(error.failures().at(0).events);
  for (const PublishFailure& failure : failures) bus->publish(failure.events);
  CHECK(drain(*bus, {.name = "n"}) == ids_of(10, 20));
  bus->close();
  CHECK(admin().names().size() == 1);
}

TEST_CASE_FIXTURE(InFolder, "an address that names no folder is refused") {
  for (const char* address : {"file://", "file:bus", "file://var/lib/bus", "file:/var/lib/bus"})
    check_mentions(refusal_of([&] { std::ignore = busway::open(address); }), {"file:///var/lib"});
  check_mentions(refusal_of([&] { std::ignore = busway::open("file:///dev/null/bus"); }),
                 {"cannot write in the folder /dev/null/bus"});
}

TEST_CASE_FIXTURE(InFolder, "the commands that only read work while the program runs") {
  const auto command = [&](Strings arguments) {
    arguments.insert(arguments.end(), {"--bus", address()});
    return busway(std::move(arguments));
  };
  const rig::Scratch scratch;
  {
    const auto bus = open();
    check_mentions(refusal_of([&] { std::ignore = open(); }), {"in use by another bus"});
    join(*bus, {.name = "absent"});
    const auto picky = bus->subscribe({.name = "picky"}, [](const Event&) { throw Reject("no"); });
    bus->publish(numbered(7));
    bus->wait_idle();
    check_mentions(output_of(command({"status"})), {"journal_events", "absent", "1 dead letter"});
    check_mentions(output_of(command({"subscribers", "--json"})), {R"("backlog":1)"});
    check_mentions(output_of(command({"dlq"})), {"picky", "no"});
    for (const Strings& changing : {Strings{"dlq", "redrive"},
                                    {"subscribers", "skip", "absent", "--yes"},
                                    {"sub", "--count", "1"}}) {
      check_fails(command(changing), 1, {"in use by another bus"});
    }
    output_of(busway({"backup", scratch.path("copy"), "--data", folder()}));
  }
  check_mentions(output_of(command({"dlq", "redrive"})), {"1 dead letter redriven"});
  check_mentions(output_of(command({"sub", "--name", "picky", "--count", "1"})), {R"("ID":"7")"});
  check_mentions(output_of(command({"subscribers", "delete", "absent", "--yes"})), {"1 event"});
  CHECK(drain(*busway::open("file://" + scratch.path("copy")), {.name = "absent"}) == Strings{"7"});
}

}  // namespace busway::test
