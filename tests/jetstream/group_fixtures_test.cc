// What earlier runs of a consumer group stored must stay readable. See tests/fixtures/README.md.

#include "tests/common/keyed_events.h"
#include "tests/common/stream_dump.h"
#include "tests/jetstream/jetstream_world.h"

namespace busway::test {
namespace {

// Every record begins with its format, as field 1.
constexpr std::size_t format_byte = 1;

int stored_format_of_group(PlainClient& plain, const std::string& group) {
  const auto reply =
      boost::json::parse(plain.ask("$JS.API.STREAM.MSG.GET.busway_state",
                                   R"({"last_by_subj":"busway.state.name.)" + group + "\"}"));
  return base64_decode(reply.at("message").at("data").as_string()).value_or("").at(format_byte);
}

}  // namespace

TEST_CASE_FIXTURE(JetStreamWorld, "a group that an earlier version stored stays unordered") {
  Dump("bus.jsonl").load_into(server());
  const auto bus = open();
  Gate gate;
  Record seen;
  const SubscribeOptions options{.name = "shipping \xC3\xA9", .channels = {"parcel.>"}};
  run(options);
  const auto first = bus->subscribe(options, gate.before(seen));
  const auto second = bus->subscribe(options, gate.before(seen));
  bus->publish(std::vector{keyed(0, "k", "parcel.sent"), keyed(1, "k", "parcel.sent")});
  CHECK(gate.reached(2));
  gate.open();
  const auto groups = Admin(address()).names();
  const auto group = std::ranges::find(groups, options.name, &NameStatus::name);
  REQUIRE(group != groups.end());
  CHECK(!group->ordered);
}

TEST_CASE_FIXTURE(JetStreamWorld, "stored parked events and requests open whole") {
  Dump("parked.jsonl").load_into(server());
  const auto bus = open();
  const std::vector<ParkedKey> parked = bus->parked_keys("ledger");
  REQUIRE(parked.size() == 2);
  CHECK(parked[0].key == "bad-1");
  CHECK(parked[0].events == 2);
  CHECK(parked[0].attempts == 1);
  CHECK(parked[0].last_error == "the account is locked");
  CHECK(stored_format_of_group(plain, "ledger") == 2);

  BadKeys keys;
  keys.is_repaired = true;
  const auto member = bus->subscribe({.name = "ledger"}, keys.handler());
  REQUIRE(eventually([&] { return bus->dead_letter_count() == 1; }));
  CHECK(bus->dead_letters().at(0).event.value_or(numbered(0)).subject() == "bad-2");
  bus->retry_parked_key("ledger", "bad-1");
  bus->wait_idle();
  CHECK(keys.attempts.entries() == Strings{"0#2", "2#1"});
  // Version 0.1.0 can use the group again.
  CHECK(eventually([&] { return stored_format_of_group(plain, "ledger") == 1; }));
}

TEST_CASE("parked events and their records are refused in an unknown format") {
  for (const char* subject : {"parked.ledger.event", "state.parking.ledger", "state.name.ledger"}) {
    CAPTURE(subject);
    JetStreamWorld world;
    Dump dump("parked.jsonl");
    dump.data_of(subject).at(format_byte) = 3;
    dump.load_into(world.server());
    const auto bus = world.open();
    check_mentions(refusal_of([&] { std::ignore = bus->parked_keys("ledger"); }), {"format 3"});

    // A member is refused, or says why it delivers nothing.
    Record seen;
    bus->publish(keyed(3, "bad-1"));
    try {
      auto member = bus->subscribe({.name = "ledger"}, seen.ids());
      CHECK(eventually([&] { return world.log.has("format 3"); }));
      CHECK(!seen.reaches(1, 200ms));
      member.unsubscribe(0ms);
    } catch (const Error& error) {
      check_mentions(error.what(), {"format 3"});
    }
  }
}

}  // namespace busway::test
