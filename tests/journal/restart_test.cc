// What a bus in a folder keeps from one run of its program to the next.

#include <fstream>
#include <iterator>
#include <random>

#include "bus/storage/sqlite.h"
#include "tests/common/crash.h"
#include "tests/common/encryption_keys.h"
#include "tests/journal/folder.h"

namespace busway::test {

TEST_CASE_FIXTURE(InFolder, "a group resumes exactly where it stopped and gets what it missed") {
  open()->publish(numbered_range(0, 3000));
  CHECK(admin().streams().at(0).messages == 3000);
  Record seen;
  {
    const auto bus = open();
    const auto first = bus->subscribe({.name = "n", .stop_after = 1234}, seen.ids());
    REQUIRE(eventually([&] { return !first.active(); }));
    bus->publish(numbered_range(3000, 3100));
  }
  CHECK(admin().owed("n") == 3100 - 1234);
  CHECK(drain(*open(), {.name = "n"}) == ids_of(1234, 3100));
  CHECK(drain(*open(), {.name = "n"}).empty());
}

TEST_CASE_FIXTURE(InFolder, "a new subscriber begins at the point that it asks for") {
  const auto bus = open();
  bus->publish(numbered_range(0, 10));
  const Time between = Time::now();
  bus->publish(numbered_range(10, 20));
  CHECK(drain(*bus, {.name = "oldest"}) == ids_of(0, 20));
  CHECK(drain(*bus, {.start = Start::Oldest{}}) == ids_of(0, 20));
  CHECK(drain(*bus, {.name = "now", .start = Start::Now{}}).empty());
  CHECK(drain(*bus, {.name = "time", .start = between}) == ids_of(10, 20));
  CHECK(drain(*bus, {.name = "sequence", .start = Start::Sequence{16}}) == ids_of(15, 20));
  CHECK(log.size() == 0);
  CHECK(drain(*bus, {.name = "future", .start = Start::Sequence{99}}).empty());
  CHECK(log.has("does not have the point"));
}

TEST_CASE_FIXTURE(InFolder, "a channel that no running member lists keeps its backlog") {
  {
    const auto bus = open();
    join(*bus, {.name = "n"});
    for (int i = 0; i < 100; ++i) bus->publish_async(numbered(i, i < 40 ? "a" : "b"));
    CHECK(drain(*bus, {.name = "n", .channels = {"b"}}) == ids_of(40, 100));
  }
  CHECK(admin().owed("n") == 40);
  CHECK(admin().owed("n", ">") == 40);
  CHECK(drain(*open(), {.name = "n"}) == ids_of(0, 40));
}

TEST_CASE_FIXTURE(InFolder, "random runs with changing channels handle each event once") {
  const std::vector<Strings> choices{{"a.x"}, {"a.y"}, {"b"}, {"a.*"}, {"*.x", "b"}, {">"}};
  const Strings channels{"a.x", "a.y", "b", "c.x"};
  std::mt19937 random(17);  // NOLINT(*-random-generator-seed,cert-*)
  join(*open(), {.name = "n"});
  Record seen;
  int published = 0;
  for (int run = 0; run < 40; ++run) {
    const auto bus = open({.close_timeout = 0ms});
    for (auto left = random() % 60; left > 0; --left)
      bus->publish_async(keyed(published++, std::to_string(random() % 5), channels[random() % 4]));
    bus->flush();
    const auto member = bus->subscribe({.name = "n",
                                        .channels = choices[random() % choices.size()],
                                        .workers = static_cast<int>(random() % 3) + 1,
                                        .stop_after = random() % 40},
                                       seen.ids());
    std::ignore = eventually([&] { return !member.active(); }, 20ms);
  }
  const auto bus = open();
  const auto last = bus->subscribe({.name = "n"}, seen.ids());
  bus->wait_idle();
  CHECK(seen.sorted() == ids_of(0, published));
}

TEST_CASE_FIXTURE(InFolder, "dead letters, parked keys and scheduled events outlast a restart") {
  BadKeys keys;
  const SubscribeOptions options{.name = "n", .channels = {"a"}, .workers = 2};
  {
    const auto bus = open();
    const auto member = bus->subscribe(options, keys.handler());
    const auto picky = bus->subscribe({.name = "picky", .channels = {"b"}},
                                      [](const Event&) { throw Reject("no"); });
    bus->publish(
        std::vector{keyed(0, "bad"), keyed(1, "bad"), keyed(2, "good"), keyed(3, "", "b")});
    bus->publish_after(1h, numbered(4, "later"));
    REQUIRE(comes_to_park(*bus, "n", 2));
    bus->publish_after(300ms, numbered(5, "later"));
    join(*bus, {.name = "later", .channels = {"later"}});
  }
  CHECK(admin().parked_keys("n").at(0).last_error == "the account is locked");
  CHECK(admin().dead_letters().at(0).reason == "no");
  CHECK(admin().retry_parked_key("n", "bad") == 2);
  keys.is_repaired = true;
  const auto bus = open();
  CHECK(bus->redrive() == 1);
  const auto member = bus->subscribe(options, keys.handler());
  CHECK(drain(*bus, {.name = "picky", .channels = {"b"}}) == Strings{"3"});
  CHECK(keys.attempts.entries() == Strings{"0#1", "0#2", "1#1"});
  REQUIRE(eventually([&] { return bus->scheduled_count() == 1; }));
  CHECK(drain(*bus, {.name = "later", .channels = {"later"}}) == Strings{"5"});
  CHECK(bus->cancel_scheduled("4"));
}

TEST_CASE_FIXTURE(InFolder, "fencing tokens rise from one run to the next") {
  std::vector<std::uint64_t> tokens;
  for (int run = 0; run < 3; ++run) {
    const auto bus = open();
    const auto member = bus->subscribe({.name = "n"}, [&](const Event&, const Delivery& delivery) {
      tokens.push_back(delivery.fencing_token);
    });
    bus->publish(numbered(run));
  }
  REQUIRE(tokens.size() == 3);
  CHECK((tokens[0] < tokens[1] && tokens[1] < tokens[2]));
}

TEST_CASE_FIXTURE(InFolder, "an event that kills the process becomes a dead letter alone") {
  int workers = 1;
  SUBCASE("one worker") {}
  SUBCASE("several workers") { workers = 4; }
  const auto events = keyed_range(0, 20'000, 50);
  open()->publish(events);
  const std::string witness = folder() + "/handled";
  const auto program = [&] {
    const auto bus = open();
    const auto bystander = bus->subscribe({.name = "bystander"}, [](const Event&) {});
    const auto member = bus->subscribe({.name = "n", .workers = workers}, [&](const Event& event) {
      if (event.id() == "12345") crash();
      std::ofstream(witness, std::ios::app) << event.id() << '\n';
    });
    bus->wait_idle(2min);
  };
  int deaths = 0;
  while (deaths < 20 && crashes(program)) ++deaths;
  CHECK(deaths <= 10);
  const auto dead = admin().dead_letters();
  REQUIRE(dead.size() == 1);
  CHECK((dead[0].event == events[12345]));
  check_mentions(dead[0].reason, {"the process died"});
  std::ifstream file(witness);
  CHECK(std::set<int>(std::istream_iterator<int>(file), {}).size() == events.size() - 1);
}

TEST_CASE_FIXTURE(InFolder, "an encrypted journal holds no payload in clear and needs its key") {
  const std::string payload = R"("a very private payload")";
  BadKeys keys;
  {
    const auto bus = open({.compress = true, .encryption_keys = {first_key}});
    join(*bus, {.name = "absent"});
    const auto member = bus->subscribe({.name = "n", .workers = 2}, keys.handler());
    const auto picky = bus->subscribe({.name = "picky"}, [](const Event&) { throw Reject("no"); });
    const Event event({.id = "0", .type = "a", .subject = "bad"}, Json{payload});
    bus->publish(event);
    bus->publish_after(1h, event);
    REQUIRE(comes_to_park(*bus, "n", 1));
    REQUIRE(eventually([&] { return bus->dead_letter_count() == 1; }));
    for (const auto& file : std::filesystem::directory_iterator(folder()))
      CHECK(!contains(rig::read_file(file.path()), "very private"));
  }
  check_mentions(refusal_of([&] { std::ignore = open(); }), {"key"});
  CHECK(admin().names().size() == 3);
  Admin(address(), {.encryption_keys = {second_key}}).encrypt();
  {
    const auto bus = open({.close_timeout = 0ms, .encryption_keys = {second_key}});
    bus->publish(numbered(1));
    const auto member = bus->subscribe({.name = "absent"}, keys.good.ids());
    CHECK(eventually([&] { return contains(member.stats().last_error, "key"); }));
  }
  CHECK(keys.good.size() == 0);
  CHECK(drain(*open({.encryption_keys = {second_key, first_key}}), {.name = "absent"}) ==
        ids_of(0, 2));
}

TEST_CASE_FIXTURE(InFolder, "a damaged block becomes a dead letter and the others are delivered") {
  for (int i = 0; i < 3; ++i) open()->publish(numbered(i));
  sqlite::Connection(folder() + "/journal.db", SQLITE_OPEN_READWRITE)
      .change("UPDATE blocks SET data = x'01ff' WHERE last = 2");
  const auto bus = open();
  CHECK(drain(*bus, {.name = "n"}) == Strings{"0", "2"});
  CHECK(bus->dead_letters().at(0).unreadable == "\x01\xff");
}

TEST_CASE_FIXTURE(InFolder, "a checkpoint that lists a trimmed event does not stop its group") {
  {
    const auto bus = open();
    bus->publish(std::vector{numbered(0, "a"), numbered(1, "a")});
    std::atomic<bool> has_failed = false;
    const auto first = bus->subscribe({.name = "n", .channels = {"a"}}, [&](const Event&) {
      has_failed = true;
      throw RetryAfter(1h);
    });
    REQUIRE(eventually([&] { return has_failed.load(); }));
  }
  open()->publish(numbered(2, "b"));
  open()->publish(numbered(3, "a"));
  sqlite::Connection(folder() + "/journal.db", SQLITE_OPEN_READWRITE)
      .change("DELETE FROM blocks WHERE last <= 2");
  CHECK(drain(*open(), {.name = "n", .channels = {"a"}}) == Strings{"3"});
}

TEST_CASE_FIXTURE(InFolder, "a journal of an unknown format is refused") {
  open()->publish(numbered(0));
  sqlite::Connection(folder() + "/journal.db", SQLITE_OPEN_READWRITE)
      .run_script("PRAGMA user_version = 99");
  check_mentions(refusal_of([&] { std::ignore = open(); }), {"format 99"});
  check_mentions(refusal_of([&] { std::ignore = admin().names(); }), {"format 99"});
}

TEST_CASE_FIXTURE(InFolder, "the fixture of format 1 opens whole") {
  std::filesystem::copy(BUSWAY_SOURCE_DIR "/tests/fixtures/journal", folder());
  const auto bus = open({.encryption_keys = {first_key}});
  REQUIRE(eventually([&] { return bus->scheduled_count() == 0; }));
  CHECK(bus->dead_letters().at(0).reason == "no");
  CHECK(bus->retry_parked_key("keyed", "bad") == 2);
  CHECK(sorted(drain(*bus, {.name = "keyed", .workers = 2})) == Strings{"0", "1", "9"});
  CHECK(drain(*bus, {.name = "behind"}) == Strings{"2", "3", "9"});
}

}  // namespace busway::test
