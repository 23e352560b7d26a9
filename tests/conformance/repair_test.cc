#include <busway/admin.h>
#include <busway/schemas.h>

#include "tests/common/keyed_events.h"

namespace busway::test {
namespace {

using State = GroupOutcome::State;

/// Declares a test that runs on each binding that stores events.
#define BUSWAY_STORED(function, name) \
  static void function(World& world); \
  TEST_CASE("file: " name) {          \
    World world(Binding::file);       \
    function(world);                  \
  }                                   \
  TEST_CASE("jetstream: " name) {     \
    World world(Binding::jetstream);  \
    function(world);                  \
  }                                   \
  static void function(World& world)
#define STORED(name) BUSWAY_STORED(DOCTEST_ANONYMOUS(stored_), name)

/// Runs a member of the group until it has handled so many events, and returns their IDs.
Strings take(Bus& bus, SubscribeOptions options, std::uint64_t count) {
  Record seen;
  options.stop_after = count;
  const auto member = bus.subscribe(std::move(options), seen.ids());
  REQUIRE(eventually([&] { return !member.active(); }));
  return seen.entries();
}

Strings ids_in(const std::vector<StoredEvent>& events) {
  Strings ids;
  for (const StoredEvent& stored : events) ids.emplace_back(stored.event.id());
  return ids;
}

std::map<std::string, State> states_of(Admin& admin, std::string_view id) {
  std::map<std::string, State> states;
  for (const FoundEvent& found : admin.find(id)) {
    for (const GroupOutcome& outcome : found.groups) states[outcome.group] = outcome.state;
  }
  return states;
}

CONFORMANCE("a corrected dead letter reaches only its own group") {
  const auto schemas = std::make_shared<SchemaRegistry>();
  schemas->add({.type = "order.paid", .required = {"cents"}});
  const auto bus = world.open({.schemas = schemas});
  Record booked;
  Record audited;
  const auto ledger = bus->subscribe({.name = "ledger"}, [&](const Event& event) {
    if (contains(event.payload_json(), "-")) throw Reject("negative");
    booked.add(std::string(event.id()) + std::string(event.subject()) + event.payload_json());
  });
  const auto audit = bus->subscribe({.name = "audit"}, audited.ids());
  bus->publish({.id = "1", .type = "order.paid", .subject = "a"}, Json{R"({"cents":-5})"});
  bus->wait_idle();
  const std::uint64_t id = bus->dead_letters().at(0).id;
  check_mentions(refusal_of([&] { bus->redrive_corrected(id, Json{"{}"}); }), {"cents"});
  CHECK_THROWS_AS(bus->redrive_corrected(id, Json{"{"}), Error);
  CHECK(bus->dead_letter_count() == 1);

  bus->redrive_corrected(id, Json{R"({"cents":5})"});
  bus->wait_idle();
  CHECK(booked.entries() == Strings{R"(1a{"cents":5})"});
  CHECK(audited.entries() == Strings{"1"});
  CHECK(thrown_by([&] { bus->redrive_corrected(id, Json{"1"}); }).code() == ErrorCode::not_found);
}

STORED("find says for each group whether an event is done or waiting or parked or dead") {
  const auto bus = world.open();
  const auto admin = Admin::of(*bus);
  BadKeys keys;
  const auto parking = bus->subscribe({.name = "parks", .key = subject_key}, keys.handler());
  auto rejecting = bus->subscribe({.name = "rejects"}, [](const Event& event) {
    if (event.id() == "1") throw Reject("wrong amount");
  });
  take(*bus, {.name = "other channel", .channels = {"other"}}, 0);
  take(*bus, {.name = "other tenant", .tenant = "acme"}, 0);
  bus->publish(std::vector{keyed(0, "good"), keyed(1, "bad"), keyed(2, "good")});
  take(*bus, {.name = "one"}, 1);
  take(*bus, {.name = "two"}, 2);
  take(*bus, {.name = "newer", .start = Start::Now()}, 0);
  REQUIRE(comes_to_park(*bus, "parks", 1));
  rejecting.unsubscribe();

  const std::map<std::string, State> expected{{"one", State::waiting},
                                              {"two", State::done},
                                              {"parks", State::parked},
                                              {"rejects", State::dead}};
  CHECK(states_of(*admin, "1") == expected);
  const FoundEvent found = admin->find("1").at(0);
  CHECK(found.event.subject() == "bad");
  CHECK(found.stored.is_set());
  const GroupOutcome& dead = *std::ranges::find(found.groups, "rejects", &GroupOutcome::group);
  CHECK(dead.last_error == "wrong amount");
  CHECK(dead.dead_letter == bus->dead_letters().at(0).id);
  CHECK(admin->find("3").empty());
  CHECK(ids_in(admin->peek("parks", 1)) == Strings{"1"});

  bus->redrive();
  CHECK(admin->find("1").size() == 1);
  CHECK(states_of(*admin, "1").at("rejects") == State::waiting);
  CHECK(states_of(*admin, "1").at("two") == State::done);
  bus->close(0ms);
}

STORED("find keeps apart events that share an ID and shows a correction") {
  const auto bus = world.open();
  const auto admin = Admin::of(*bus);
  auto member = bus->subscribe({.name = "n"}, [](const Event& event) {
    if (event.payload_json() == "-5") throw Reject("negative");
  });
  for (const char* cents : {"5", "-5"}) bus->publish({.id = "d", .type = "a"}, Json{cents});
  const Event cloud_event({.id = "c", .type = "a", .source = "/s", .origin = Origin::cloudevent});
  bus->publish(cloud_event);
  bus->wait_idle();
  bus->redrive_corrected(admin->find("d").at(1).groups.at(0).dead_letter, Json{"6"});
  member.unsubscribe();
  std::vector<std::pair<std::string, State>> copies;
  for (const FoundEvent& found : admin->find("d"))
    copies.emplace_back(found.event.payload_json() + found.corrected_for, found.groups.at(0).state);
  CHECK(copies ==
        decltype(copies){{"5", State::done}, {"-5", State::corrected}, {"6n", State::done}});
  CHECK(admin->find(cloud_event.unique_id()).at(0).event.id() == "c");
}

STORED("peek shows a backlog in the order of delivery and takes nothing") {
  const auto bus = world.open();
  const auto admin = Admin::of(*bus);
  std::vector<Event> events;
  for (int i = 0; i < 30; ++i) {
    events.push_back(numbered(i, i % 2 == 0 ? "a.even" : "a.odd"));
    events.push_back(numbered(100 + i, "b"));
  }
  bus->publish(events);
  const SubscribeOptions group{.name = "n", .channels = {"a.*"}};
  CHECK(take(*bus, group, 7) == ids_of(0, 7));
  CHECK(ids_in(admin->peek("n")) == ids_of(7, 30));
  CHECK(ids_in(admin->peek("n", 3)) == ids_of(7, 10));
  CHECK(take(*bus, group, 23) == ids_of(7, 30));
  CHECK(admin->peek("n").empty());
  CHECK(thrown_by([&] { std::ignore = admin->peek("m"); }).code() == ErrorCode::not_found);
}

STORED("a stopped group is rewound to a sequence or a time or the oldest event") {
  const auto bus = world.open();
  const auto admin = Admin::of(*bus);
  for (int i = 0; i < 4; ++i) bus->publish(numbered(i));
  const SubscribeOptions group{.name = "n", .start = Start::Now()};
  take(*bus, group, 0);
  bus->publish(numbered(4));
  bus->publish(numbered_range(5, 10));
  take(*bus, {.name = "other"}, 10);
  CHECK(take(*bus, group, 3) == ids_of(4, 7));

  const FoundEvent fourth = admin->find("4").at(0);
  CHECK(admin->preview_rewind("n", fourth.stored) == 3);
  CHECK(admin->owed("n") == 3);
  check_mentions(refusal_of([&] { admin->rewind("n", Start::Sequence{1000}); }), {"no sequence"});
  CHECK(admin->rewind("n", Start::Sequence{fourth.sequence}) == 3);
  CHECK(take(*bus, group, 6) == ids_of(4, 10));
  CHECK(admin->rewind("n", Start::Oldest()) == 10);
  CHECK(admin->owed("other") == 0);

  Record seen;
  const auto member = bus->subscribe(group, seen.ids());
  bus->wait_idle();
  CHECK(seen.entries() == ids_of(0, 10));
  // Both wait only a moment for the member's answer.
  CHECK(eventually([&] { return admin->members().at("n") == 1; }));
  CHECK(eventually([&] {
    try {
      admin->rewind("n", Time::now());
      return false;
    } catch (const Error& error) {
      return contains(error.what(), "running member");
    }
  }));
}

STORED("a rewind into a batch skips none of its later events and one ahead changes nothing") {
  const auto bus = world.open();
  const auto admin = Admin::of(*bus);
  std::vector<Event> batch;
  batch.reserve(8);
  for (int i = 0; i < 8; ++i) batch.push_back(numbered(i, i % 2 == 0 ? "a" : "b"));
  bus->publish(batch);
  for (int i = 8; i < 10; ++i) bus->publish(numbered(i));
  const auto point_of = [&](const char* id) {
    return Start::Sequence{admin->find(id).at(0).sequence};
  };
  take(*bus, {.name = "n"}, 6);
  CHECK(admin->rewind("n", point_of("8")) == 0);
  CHECK(take(*bus, {.name = "n"}, 4) == ids_of(6, 10));
  const std::uint64_t added = admin->rewind("n", point_of("3"));
  REQUIRE(added >= 7);
  CHECK(take(*bus, {.name = "n"}, added) == ids_of(10 - static_cast<int>(added), 10));
}

STORED("a rewind to a point that was trimmed is refused") {
  const auto bus = world.open({.jetstream = {.history = 1ms}});
  const auto admin = Admin::of(*bus);
  const Time before = Time::now();
  take(*bus, {.name = "absent", .channels = {"kept"}}, 0);
  take(*bus, {.name = "n"}, 0);
  bus->publish(numbered(0, "kept"));
  bus->publish(numbered(1));
  take(*bus, {.name = "n"}, 2);
  REQUIRE(eventually([&] { return admin->find("1").empty(); }));
  for (const Start::Point& point : {Start::Point(before), Start::Point(Start::Sequence{1})})
    check_mentions(refusal_of([&] { admin->rewind("n", point); }), {"trimmed", "sequence 3"});
  CHECK(admin->owed("n") == 0);
}

}  // namespace
}  // namespace busway::test
