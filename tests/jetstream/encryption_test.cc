// Compression and encryption as settings of a namespace.

#include "tests/common/encryption_keys.h"
#include "tests/common/keyed_events.h"
#include "tests/common/stream_dump.h"
#include "tests/jetstream/jetstream_world.h"

namespace busway::test {
namespace {

const BusOptions with_first_key{.encryption_keys = {first_key}};

Event secret_event(int number, std::string_view key, std::size_t more_bytes = 0) {
  return Event({.id = std::to_string(number), .type = "a", .subject = key},
               Bytes{.data = "top-secret" + std::string(more_bytes, '\0')});
}

struct EncryptionWorld : JetStreamWorld {
  std::string newest_frame() {
    return plain.api()
        .last_message(events_stream, "busway.events.>")
        .value_or(jetstream::StoredMessage())
        .data;
  }
  /// Publishes until the bus has followed a change of the settings, and returns the IDs.
  Strings publish_until(Bus& bus, int first, const std::function<bool(const std::string&)>& holds) {
    int next = first;
    REQUIRE(eventually([&] {
      bus.publish(numbered(next++, "a", 1000));
      return holds(newest_frame());
    }));
    return ids_of(first, next);
  }
};

}  // namespace

TEST_CASE_FIXTURE(JetStreamWorld, "the server never sees a payload of an encrypted namespace") {
  Record leaks;
  const auto spy = plain.connection.listen("busway.>", [&](const jetstream::Message& message) {
    if (contains(message.data(), "top-secret")) leaks.add(message.subject());
  });
  const auto bus = open(with_first_key);
  const auto other_bus = open(with_first_key);
  std::atomic<bool> is_repaired = false;
  Record handled;
  Record by_follower;
  const auto handle = [&](const Event& event) {
    if (!is_repaired && event.subject() == "parks") throw RetryAfter(1h, "top-secret failed");
    if (!is_repaired && event.subject() == "dies") throw Reject("top-secret is wrong");
    if (event.payload_bytes().starts_with("top-secret")) handled.add(event.id());
  };
  const SubscribeOptions group{.name = "n", .channels = {"a"}, .key = subject_key};
  const auto leader = bus->subscribe(group, handle);
  const auto follower = other_bus->subscribe({.name = "n", .channels = {"b"}}, by_follower.ids());
  bus->publish(std::vector{secret_event(0, "parks"), secret_event(1, "dies"),
                           Event({.id = "b", .type = "b"}, Json{R"("top-secret")"})});
  bus->publish_after(1ms, secret_event(2, "waits"));
  bus->publish_after(1h, secret_event(3, "waits"));
  REQUIRE(comes_to_park(*bus, "n", 1));
  REQUIRE(eventually([&] { return bus->dead_letter_count() == 1; }));
  CHECK(by_follower.reaches(1));
  CHECK(bus->dead_letters().at(0).reason == "top-secret is wrong");
  CHECK(eventually([&] {
    return Admin(address(), with_first_key).names().at(0).last_error == "top-secret failed";
  }));
  check_mentions(Admin(address()).names().at(0).last_error, {"encryption key"});
  CHECK(bus->cancel_scheduled("3"));
  is_repaired = true;
  bus->retry_parked_key("n", "parks");
  bus->redrive();
  REQUIRE(handled.reaches(3));
  CHECK(handled.sorted() == ids_of(0, 3));
  plain.connection.flush(5s);
  CHECK(leaks.entries() == Strings());
}

TEST_CASE("encrypted dead letters and parked events come back whole from their parts") {
  JetStreamWorld world({.lines = "max_payload: 65536"});
  const auto bus = world.open(with_first_key);
  const Event large = secret_event(0, "bad", 300'000);
  bus->add_dead_letter({.event = large, .subscriber = "n"});
  CHECK(bus->dead_letters().at(0).event == large);
  CHECK(bus->purge_dead_letters() == 1);
  CHECK(world.plain.api().stream("busway_dead").messages == 0);

  const std::string long_key = "bad" + std::string(30'000, 'k');
  BadKeys keys;
  const SubscribeOptions group{.name = "n", .key = subject_key};
  auto member = bus->subscribe(group, keys.handler());
  bus->publish(secret_event(1, long_key, 9000));
  REQUIRE(comes_to_park(*bus, "n", 1));
  member.unsubscribe(0ms);
  CHECK(world.plain.api().stream("busway_parked").messages > 1);
  keys.is_repaired = true;
  bus->retry_parked_key("n", long_key);
  member = bus->subscribe(group, keys.handler());
  CHECK(keys.repaired.reaches(1));
}

TEST_CASE_FIXTURE(JetStreamWorld, "a program and its namespace must agree on encryption") {
  std::ignore = busway::open(server().address("locked"), with_first_key);
  check_mentions(refusal_of([&] { std::ignore = busway::open(server().address("locked")); }),
                 {"encryption key", "BUSWAY_ENCRYPTION_KEYS"});
  std::ignore = open();
  check_mentions(refusal_of([&] { std::ignore = open(with_first_key); }),
                 {"not encrypted", "--encrypt"});
  check_mentions(refusal_of([&] { Admin(address()).encrypt(); }), {"no key"});
}

TEST_CASE_FIXTURE(EncryptionWorld, "encryption begins and its key changes while events flow") {
  const BusOptions ready{.encryption_keys = {first_key, second_key}, .allow_clear_text = true};
  const auto bus = open(ready);
  Record seen;
  const auto member = bus->subscribe({.name = "n"}, seen.ids());
  bus->publish(numbered(0, "a"));
  CHECK(!newest_frame().starts_with('\0'));
  Strings published{"0"};
  for (const std::string& key : {first_key, second_key}) {
    Admin admin(address(), {.encryption_keys = {key}});
    admin.encrypt();
    const std::string id = admin.encryption_key_id();
    published.append_range(publish_until(*bus, static_cast<int>(published.size()),
                                         [&](const auto& frame) { return contains(frame, id); }));
  }
  bus->wait_idle();
  CHECK(seen.entries() == published);
  CHECK(run({.name = "late"}, ready) == published);
}

TEST_CASE_FIXTURE(JetStreamWorld, "a member without a key stops and acknowledges nothing") {
  open(with_first_key)->publish(numbered_range(0, 3));
  Admin(address(), {.encryption_keys = {second_key}}).encrypt();
  const auto bus = open({.encryption_keys = {second_key}});
  bus->publish(numbered_range(3, 6));
  Record seen;
  const auto member = bus->subscribe({.name = "n"}, seen.ids());
  REQUIRE(eventually([&] { return !member.active(); }));
  check_mentions(member.stats().last_error, {"encryption key"});
  CHECK(log.has("has stopped: the encryption key"));
  CHECK(seen.size() == 0);
  CHECK(bus->dead_letter_count() == 0);
  CHECK(run({.name = "n"}, {.encryption_keys = {first_key, second_key}}) == ids_of(0, 6));
}

TEST_CASE_FIXTURE(JetStreamWorld, "a running bus without the new key neither publishes nor reads") {
  const auto bus = open();
  const auto member = bus->subscribe({.name = "n"}, [](const Event&) {});
  Admin(address(), with_first_key).encrypt();
  REQUIRE(eventually([&] { return !member.active(); }));
  check_mentions(refusal_of([&] { bus->publish(numbered(0)); }), {"encryption key"});
  check_mentions(refusal_of([&] { bus->publish_after(1h, numbered(0)); }), {"encryption key"});
  CHECK(plain.api().stream(events_stream).messages == 0);
}

TEST_CASE_FIXTURE(EncryptionWorld, "an encrypted frame that was moved becomes a dead letter") {
  const auto bus = open(with_first_key);
  bus->publish(numbered(0, "a"));
  plain.store({"busway.events.b", newest_frame(), {{"Busway-Events", "1"}}});
  CHECK(run({.name = "n"}, with_first_key) == Strings{"0"});
  check_mentions(bus->dead_letters().at(0).reason, {"moved"});
}

TEST_CASE_FIXTURE(JetStreamWorld,
                  "a damaged encrypted dead letter hides no other and can be purged") {
  const auto bus = open(with_first_key);
  plain.store({"busway.dead.n", std::string_view("\0\1\2damaged", 10)});
  bus->add_dead_letter({.event = numbered(0), .subscriber = "n"});
  const std::vector<DeadLetter> found = bus->dead_letters();
  REQUIRE(found.size() == 2);
  check_mentions(found[0].reason, {"changed"});
  CHECK(bus->purge_dead_letters() == 2);
}

TEST_CASE_FIXTURE(JetStreamWorld,
                  "a bus that lacks an old key leaves its events to one that has it") {
  BadKeys keys;
  const SubscribeOptions group{.name = "n", .key = subject_key};
  {
    const auto bus = open(with_first_key);
    auto member = bus->subscribe(group, keys.handler());
    bus->publish(keyed(0, "bad"));
    REQUIRE(comes_to_park(*bus, "n", 1));
    member.unsubscribe(0ms);
    bus->publish_after(1s, keyed(1, "good"));
  }
  Admin(address(), {.encryption_keys = {second_key}}).encrypt();
  const auto lacking = open({.encryption_keys = {second_key}});
  const auto stopped = lacking->subscribe(group, keys.handler());
  REQUIRE(eventually([&] { return !stopped.active(); }));
  const auto having = open({.encryption_keys = {first_key, second_key}});
  keys.is_repaired = true;
  having->retry_parked_key("n", "bad");
  const auto member = having->subscribe(group, keys.handler());
  CHECK(keys.repaired.reaches(1));
  CHECK(keys.good.reaches(1));
}

TEST_CASE_FIXTURE(EncryptionWorld, "compression can be turned on and off while events flow") {
  const auto bus = open();
  Admin admin(address());
  Strings published;
  for (const bool compress : {true, false}) {
    admin.set_compression(compress);
    CHECK(admin.is_compressed() == compress);
    published.append_range(
        publish_until(*bus, static_cast<int>(published.size()),
                      [&](const auto& frame) { return (frame.size() < 500) == compress; }));
  }
  CHECK(run({.name = "n"}) == published);
}

TEST_CASE_FIXTURE(JetStreamWorld,
                  "a stored namespace that is compressed and encrypted opens whole") {
  Dump("encrypted.jsonl").load_into(server());
  const auto bus = open(with_first_key);
  CHECK(bus->dead_letters().at(0).event.value_or(numbered(0)).id() == "bad");
  CHECK(eventually([&] { return bus->scheduled_count() == 0; }));
  CHECK(run({.name = "n", .channels = {"order.>"}}, with_first_key) ==
        Strings{"large", "small", "scheduled"});
}

}  // namespace busway::test
