// What earlier versions stored must stay readable. tests/fixtures/README.md describes the files.

#include <fstream>
#include <set>

#include <busway/payloads.h>
#include <busway/webhook.h>

#include "bindings/nats/namespace/frame.h"
#include "bindings/nats/namespace/record_codec.h"
#include "bus/storage/sqlite.h"
#include "tests/common/stream_dump.h"
#include "tests/service/site.h"

namespace busway::test {
namespace {

/// A frame or record begins with its format, as field 1.
std::string in_format_two(std::string bytes) {
  REQUIRE(bytes.starts_with("\x08\x01"));
  return bytes.replace(1, 1, "\x02");
}

template <class Stored>
Stored open_record(const std::string& bytes) {
  const auto open = [](const std::string& data) {
    return nats::decode_record<Stored>({"subject", 1, {}, data});
  };
  check_mentions(refusal_of([&] { open(in_format_two(bytes)); }), {"format 2"});
  return open(bytes);
}

/// A node that has yet to start on a fixture. It sends every webhook to `proxy`.
struct StoredSite {
  explicit StoredSite(Mode mode)
      : site(mode,
             {"--retention", "365000d", "--proxy", proxy.url().substr(0, proxy.url().rfind('/'))},
             1) {}

  void start_on_folder(const std::string& folder) {
    site.nodes[0].kill();
    std::filesystem::remove_all(site.store());
    std::filesystem::copy(fixtures + folder, site.store());
    site.nodes[0].start();
  }

  [[nodiscard]] sqlite::Connection database() const {
    return {site.store() + "/busway.db", SQLITE_OPEN_READWRITE};
  }

  /// Checks that the database is in format 3, and that its totals match its rows.
  void check_database() const {
    sqlite::Connection sql = database();
    CHECK(sql.number("PRAGMA user_version") == 3);
    CHECK(sql.number("SELECT integrity_check = 'ok' FROM pragma_integrity_check") == 1);
    CHECK(sql.number("SELECT sum(bytes) FROM logs") ==
          sql.number("SELECT sum(length(data) + overhead) FROM entries"));
    CHECK(sql.number("SELECT sum(letter_bytes) FROM logs") ==
          sql.number("SELECT sum(length(data) + overhead) FROM letters"));
  }

  void start_on_streams(const Dump& dump) {
    site.nodes[0].kill();
    site.server->kill();
    site.server->wipe_store();
    site.server->start();
    dump.load_into(*site.server);
    site.nodes[0].start();
  }

  const Receiver proxy;
  Site site;
};

void check_stored_rules(const Site& site, const User& acme) {
  CHECK(site.admin.items("/v1/tenants").size() == 2);
  CHECK(site.admin.logged() == Strings{"other"});
  CHECK(text(acme.items("/v1/keys").at(0).at("name")) == "operator");
  // The policy hides Seq 5.
  CHECK(acme.logged() == Strings{"delivered", "dead", "waiting", "durable", "owed"});
  check_refused(acme.call("POST", "/v1/events", R"({"Type":"order.paid","Payload":{"total":""}})"),
                400, {"total"});
  const json::array again = acme.publish(
      R"({"ID":"durable","Type":"audit.recorded","Source":"shop","Time":"2023-06-01T12:00:00.5Z",)"
      R"("Payload":{"EventID":"durable","Seq":1,"OccurredAt":"2023-06-01T12:00:00Z","Payload":"AAH/"}})");
  CHECK(json::serialize(again) == R"([{"id":"durable","seq":4,"status":"duplicate"}])");
  CHECK(number(acme.publish(envelope(0)).at(0).at("seq")) == 7);
}

void check_stored_deliveries(const Receiver& proxy, const User& acme) {
  Strings deliveries;
  for (const json::value& item : acme.items("deliveries")) {
    deliveries.push_back(fmt::format("{} {} {}", text(item.at("event_id")), text(item.at("status")),
                                     number(item.at("last_status"))));
  }
  CHECK(deliveries == Strings{"waiting queued 503", "dead dead 400", "delivered delivered 200"});
  const std::string id = text(acme.items("subscriptions").at(0).at("id"));
  acme.patch(id, {{"enabled", true}});
  REQUIRE(acme.reaches(id, "delivered", 3));
  CHECK(proxy.events() == Strings{"owed", "waiting"});
  acme.post("dead-letters/redrive", {{"subscription", id}});
  REQUIRE(proxy.reaches(3));
  const Receiver::Arrival last = proxy.arrivals().back();
  CHECK(last.target == "http://partner.invalid/hook");
  CHECK(last.header("X-Token") == "sealed");
  CHECK(last.body == R"({"ID":"dead","Type":"order.paid","Tenant":"acme","Source":"shop",)"
                     R"("Time":"2023-06-01T12:00:00.5Z","Seq":2,"Payload":{"total":1.50}})");
  CHECK_NOTHROW(webhook::verify(secret, last.header("X-Olivares-Signature"), last.body));
}

}  // namespace

TEST_CASE("fixture: frames are read, and refused in another format") {
  std::vector<nats::FrameContent> frames;
  const Dump dump("bus.jsonl");
  for (const DumpedMessage& message : dump.messages) {
    if (message.headers.empty()) continue;
    frames.push_back(nats::read_frame(message.data));
    check_mentions(refusal_of([&] { nats::read_frame(in_format_two(message.data)); }),
                   {"format 2"});
  }
  REQUIRE(frames.size() == 5);
  CHECK(frames[0].positions.empty());
  CHECK(frames[0].events.at(0).to_json() ==
        R"({"ID":"lone","Type":"order.paid","Tenant":"acme","Source":"shop",)"
        R"("Time":"2023-06-01T12:00:00.5Z","Payload":{"total":1.50},"Subject":"order.7",)"
        R"("Category":"sales","Summary":"Paid","Version":2,"Metadata":{"k":"v"}})");
  CHECK(frames[1].publisher == frames[2].publisher);
  CHECK(frames[1].positions == std::vector<std::uint32_t>{0, 2});
  CHECK(frames[1].channels_after.at(0) == "cost.sampled");
  CHECK(frames[1].events.at(1).payload_bytes() == std::string_view("\0\1\xFF", 3));
  CHECK(frames[2].events.at(0).as<CostSample>().input_tokens == 7);
  check_mentions(frames[2].events[0].payload_json(), {R"("Newer":1)"});
}

TEST_CASE("fixture: the bus's records are read, and refused in another format") {
  Dump dump("bus.jsonl");
  const auto name = open_record<records::ConsumerGroup>(dump.data_of("name.billing"));
  CHECK(name.exclusive());
  CHECK(name.channels(1).pattern() == "order.>");
  const auto position = open_record<records::Checkpoint>(dump.data_of("position.billing.2"));
  CHECK(position.incarnation() == name.incarnation());
  CHECK(position.settled() == "\x01");
  CHECK(open_record<records::Lease>(dump.data_of("lease.billing")).holder().empty());
  CHECK(open_record<records::DeadLetter>(dump.data_of("dead.shipping")).unreadable() == "not JSON");
}

TEST_CASE("fixture: a bus opens its streams, and gives a consumer group its backlog in order") {
  World world(Binding::jetstream);
  Dump("bus.jsonl").load_into(world.server());
  Record seen;
  const auto bus = world.open();
  const std::vector<DeadLetter> dead = bus->dead_letters();
  REQUIRE(dead.size() == 3);
  CHECK(dead[2].event->id() == "refund");
  CHECK(dead[2].first_failure < Time::parse("2025-01-01T00:00:00Z"));
  CHECK(bus->dead_letters({.subscriber = "shipping é"}).at(0).unreadable == "not JSON");
  // The stream is newer than the group's recorded start, so its backlog is the whole stream. A new
  // group would start at the end.
  const auto subscription = bus->subscribe({.name = "billing",
                                            .channels = {"order.>", "cost.sampled"},
                                            .start = Start::Now{},
                                            .exclusive = true},
                                           seen.ids());
  REQUIRE(seen.reaches(4));
  CHECK(seen.entries() == Strings{"lone", "first", "second", "third"});
}

TEST_CASE("fixture: a single node upgrades a database of format 1, and goes on from it") {
  StoredSite stored(Mode::single_node);
  stored.start_on_folder("data");
  const User acme{stored.site,
                  "bwk_8fca85265dfa7430_18cd0c87e288c092981c_"
                  "35c4814eecd6d5bd89a8253c2a7b6fe14f6a2ab29a44f2c4"};
  // Old rows count no overhead, so the upgrade does not make the log larger.
  const json::value log = acme.get("/v1/status").at("log");
  CHECK(number(log.at("bytes")) == 520);
  CHECK(number(log.at("letter_bytes")) == 301);
  stored.check_database();

  // The second start must not upgrade it again.
  stored.site.crash_and_restart();
  check_stored_rules(stored.site, acme);
  check_stored_deliveries(stored.proxy, acme);
  CHECK(stored.site.nodes[0].stop() == 0);
  stored.check_database();
  CHECK(stored.database().number("SELECT count(*) FROM entries WHERE overhead > 0") == 1);
}

SERVICE_TEST("fixture: a paused subscription gets the events in its overflow, and keeps its gap") {
  StoredSite stored(mode);
  if (mode == Mode::nats) {
    stored.start_on_streams(Dump("service-overflow.jsonl"));
  } else {
    stored.start_on_folder("data-overflow");
  }
  const User& admin = stored.site.admin;
  const std::string id = text(admin.items("subscriptions").at(0).at("id"));
  CHECK(admin.items("subscriptions/" + id + "/gaps") ==
        json::array{json::object{{"from_seq", 3}, {"to_seq", 4}, {"events", 2}}});
  admin.patch(id, {{"enabled", true}});
  REQUIRE(admin.reaches(id, "backlog", 0));
  std::set<std::uint64_t> delivered;
  for (const Receiver::Arrival& arrival : stored.proxy.arrivals())
    delivered.insert(number(json::parse(arrival.body).at("Seq")));
  CHECK(delivered == std::set<std::uint64_t>{5, 6});
}

SERVICE_TEST("fixture: an event is found with its attempts and the stored reply") {
  StoredSite stored(mode);
  if (mode == Mode::nats) {
    stored.start_on_streams(Dump("service-history.jsonl"));
  } else {
    stored.start_on_folder("data-format-3");
  }
  const json::value delivery = stored.site.admin.items("deliveries?event_id=order-17").at(0);
  CHECK(delivery.at("status") == "delivered");
  CHECK(delivery.at_pointer("/history/0/reply") == "try later");
  CHECK(delivery.at_pointer("/history/1/status") == 200);
}

TEST_CASE("fixture: a single node goes on from a database of format 2, and refuses a newer one") {
  StoredSite stored(Mode::single_node);
  stored.start_on_folder("data-format-2");
  const User acme{stored.site,
                  "bwk_c528f03dcb934fb2_18ccf31e1d269d0739ff_"
                  "3c9e9719bef17850e78ab539eb2c9ded4748c376abc304bb"};
  CHECK(stored.database().number("SELECT count(*) FROM entries WHERE overhead > 0") == 7);
  check_stored_rules(stored.site, acme);
  check_stored_deliveries(stored.proxy, acme);
  CHECK(stored.site.nodes[0].stop() == 0);
  stored.check_database();

  stored.database().run_script("PRAGMA user_version = 99");
  check_mentions(thrown_by<std::runtime_error>([&] { stored.site.nodes[0].start(); }).what(),
                 {"format 99"});
}

TEST_CASE("fixture: a node goes on from the service's streams") {
  StoredSite stored(Mode::nats);
  stored.start_on_streams(Dump("service.jsonl"));
  const User acme{stored.site,
                  "bwk_a4ad1b72f6f70eb4_18cd0c88d4949a06edff_"
                  "c820065b7e59dd6af5a3013870eac227db178c9c2a54dfa9"};
  // That version had one subject for all events that are not durable.
  for (const std::string& id : acme.logged()) CHECK(acme.logged("id=" + id) == Strings{id});
  check_stored_rules(stored.site, acme);
  check_stored_deliveries(stored.proxy, acme);
}

TEST_CASE(
    "fixture: a stream, record, entry or delivery of the service is refused in another format") {
  StoredSite stored(Mode::nats);
  const auto check_does_not_start = [&](const Dump& dump) {
    check_mentions(thrown_by<std::runtime_error>([&] { stored.start_on_streams(dump); }).what(),
                   {"format 2"});
  };
  Dump stream("service.jsonl");
  stream.streams.at(0)["description"] = "Busway service config, format 2";
  check_does_not_start(stream);

  Dump record("service.jsonl");
  record.data_of(".policy.") = in_format_two(record.data_of(".policy."));
  check_does_not_start(record);

  Dump events("service.jsonl");
  events.data_of("log.default")[0] = 2;
  events.data_of(".letters.") = in_format_two(events.data_of(".letters."));
  stored.start_on_streams(events);
  check_refused(stored.site.admin.call("GET", "events"), 503, {"another format"});
  check_refused(User{stored.site, rig::admin_key, "acme"}.call("GET", "deliveries"), 503,
                {"format 2"});
}

}  // namespace busway::test
