// Pull subscriptions: over HTTP, from the command line, and with C++ handlers.

#include <future>

#include <busway/service.h>

#include "tests/common/keyed_events.h"
#include "tests/service/site.h"

namespace busway::test {
namespace {

/// A consumer of the subscription "jobs".
struct JobConsumer {
  /// Pulls until it has this many items, and no more.
  [[nodiscard]] json::array take(std::size_t count, std::uint64_t lease_ms = 60'000) const {
    json::array items;
    REQUIRE(eventually([&] {
      const json::value reply = user.post(
          "subscriptions/jobs/pull",
          {{"max_events", count - items.size()}, {"wait_ms", 500}, {"lease_ms", lease_ms}});
      for (const json::value& item : reply.at("items").as_array()) items.push_back(item);
      return items.size() == count;
    }));
    return items;
  }
  [[nodiscard]] bool gets_nothing() const {
    return user.post("subscriptions/jobs/pull", {{"wait_ms", 300}}).at("items").as_array().empty();
  }
  /// Returns how many of the leases had ended.
  std::size_t settle(const char* action, const json::array& items,  // NOLINT(*-nodiscard)
                     json::object more = {}) const {
    json::array entries;
    for (const json::value& item : items) {
      more["lease"] = item.at("lease");
      entries.push_back(more);
    }
    return user.post("subscriptions/jobs/settle", {{action, entries}})
        .at("expired")
        .as_array()
        .size();
  }

  User user;
};

Strings pulled_ids(const json::array& items) {
  Strings ids;
  for (const json::value& item : items) ids.push_back(text(item.at("event").at("ID")));
  return sorted(ids);
}

json::array only(const json::value& item) {
  json::array items;
  items.push_back(item);
  return items;
}

std::string create_jobs(const Site& site, json::object settings = {}) {
  settings["name"] = "jobs";
  return text(site.admin.post("subscriptions", settings, 201).at("id"));
}

std::string json_lines(const std::vector<Event>& events) {
  std::string lines;
  for (const Event& event : events) lines += event.to_json() + '\n';
  return lines;
}

SERVICE_TEST("pulled events are acknowledged, retried, rejected, released or left to expire") {
  const Site site(mode);
  const std::string id = create_jobs(site, {{"event_types", json::array{"test.*"}}});
  const JobConsumer consumer{site.admin};
  CHECK(consumer.gets_nothing());
  site.admin.publish(envelopes(0, 5) + envelope(9, "other"));
  const json::array items = consumer.take(4);
  CHECK(pulled_ids(items) == ids_of(0, 4));
  CHECK(consumer.settle("ack", only(items[0])) == 0);
  CHECK(consumer.settle("ack", only(items[0])) == 1);
  consumer.settle("reject", only(items[1]), {{"error", "no such\ncustomer"}});
  check_mentions(text(site.admin.await("dead-letters", 1)[0].at("last_error")), {"no such"});

  const json::array expiring = consumer.take(1, 200);
  const json::array again = consumer.take(1);
  CHECK(pulled_ids(again) == pulled_ids(expiring));
  CHECK(again[0].at("attempt") == 2);
  CHECK(consumer.settle("ack", expiring) == 1);
  consumer.settle("ack", again);

  consumer.settle("release", only(items[2]));
  const json::array released = consumer.take(1, 2000);
  CHECK(released[0].at("attempt") == 1);
  REQUIRE(consumer.settle("extend", released) == 0);
  const Stopwatch stopwatch;
  consumer.settle("retry", only(items[3]), {{"delay_ms", 2500}});
  const json::array retried = consumer.take(1);
  CHECK(stopwatch.elapsed() >= 2500ms);
  CHECK(pulled_ids(retried) == Strings{"3"});
  CHECK(consumer.settle("ack", retried) + consumer.settle("ack", released) == 0);
  CHECK(site.admin.reaches(id, "backlog", 0));

  site.admin.post("dead-letters/redrive", {{"subscription", id}});
  site.admin.post("subscriptions/" + id + "/replay", {{"from_seq", 1}, {"to_seq", 1}});
  CHECK(pulled_ids(consumer.take(2)) == ids_of(0, 2));
}

SERVICE_TEST("an event whose leases keep expiring becomes a dead letter") {
  const Site site(mode, {"--retry-ladder", "1h,1h"});
  create_jobs(site);
  site.admin.publish(envelope(0));
  for (int attempt = 1; attempt <= 3; ++attempt)
    CHECK(JobConsumer{site.admin}.take(1, 100)[0].at("attempt") == attempt);
  CHECK(site.admin.await("dead-letters", 1)[0].at("last_error") == "its lease expired");
}

SERVICE_TEST("a waiting pull gets the next event, and a consumer that has left takes none") {
  const Site site(mode);
  create_jobs(site);
  const JobConsumer consumer{site.admin};
  REQUIRE(consumer.gets_nothing());
  for (const rig::ServiceNode& node : site.nodes) {
    CHECK_THROWS(http::Client({.url = node.url(), .key = rig::admin_key, .timeout = 300ms})
                     .send({"POST",
                            module_path + "/subscriptions/jobs/pull",
                            {},
                            R"({"wait_ms":60000,"lease_ms":600000})"}));
  }
  auto waiting = std::async(std::launch::async, [&] {
    return site.admin.post("subscriptions/jobs/pull", {{"wait_ms", 60'000}});
  });
  site.admin.publish(envelope(0, "large", 900'000));
  const json::array items = waiting.get().at("items").as_array();
  CHECK(pulled_ids(items) == Strings{"0"});
  CHECK(items.at(0).at("attempt") == 1);
}

SERVICE_TEST("an ordered subscription's failing subject waits alone, also across a crash") {
  Site site(mode);
  create_jobs(site, {{"ordered", true}});
  const JobConsumer consumer{site.admin};
  site.admin.publish(json_lines({keyed(0, "a"), keyed(1, "a"), keyed(2, "b"), keyed(3, "a")}));
  const json::array first = consumer.take(2);
  CHECK(pulled_ids(first) == Strings{"0", "2"});
  CHECK(consumer.gets_nothing());
  consumer.settle("retry", only(first[0]), {{"delay_ms", 3'600'000}});
  consumer.settle("ack", only(first[1]));
  site.admin.publish(json_lines({keyed(4, "a"), keyed(5, "b")}));
  CHECK(pulled_ids(consumer.take(1)) == Strings{"5"});
  CHECK(site.admin.await("deliveries?status=queued", 4).size() == 4);

  site.crash_and_restart();
  site.admin.post("deliveries/" + text(first[0].at("id")) + "/redeliver");
  Strings order;
  while (!std::ranges::contains(order, "4")) {
    const json::array items = consumer.take(1);
    const std::string id = pulled_ids(items)[0];
    if (items[0].at("event").at("Subject") == "a" && !std::ranges::contains(order, id))
      order.push_back(id);
    consumer.settle("ack", items);
  }
  CHECK(order == Strings{"0", "1", "3", "4"});
}

SERVICE_TEST("one open lease does not make a restart repeat what was settled after it") {
  Site site(mode, {}, 1);
  create_jobs(site, {{"ordered", true}});
  const JobConsumer consumer{site.admin};
  site.admin.publish(json_lines({keyed(0, "a"), keyed(1, "b"), keyed(2, "b"), keyed(3, "c")}));
  const json::array items = consumer.take(3);
  consumer.settle("retry", only(items[1]), {{"delay_ms", 3'600'000}});
  consumer.settle("ack", only(items[2]));
  REQUIRE(site.admin.await("deliveries?status=queued", 2).size() == 2);
  REQUIRE(site.admin.await("deliveries?status=delivered", 1).size() == 1);

  site.crash_and_restart();
  site.admin.publish(json_lines({keyed(4, "c")}));
  CHECK(pulled_ids(consumer.take(2)) == Strings{"0", "4"});
  CHECK(consumer.gets_nothing());
}

TEST_CASE("nats: one request settles the leases of several nodes") {
  const Site site(Mode::nats);
  create_jobs(site);
  const JobConsumer consumer{site.admin};
  // The requests go to the nodes in turn, so some reach one that did not give the lease.
  for (int i = 0; i < 6; ++i) {
    site.admin.publish(json_lines({Event({.type = "job"}, Json{"1"})}));
    const json::value lost = json::object{{"lease", "gone.00000000.1"}};
    CHECK(consumer.settle("ack", {lost, consumer.take(1)[0]}) == 1);
  }
}

TEST_CASE("single node: one subscription's waiting pulls leave connections to the others") {
  const Site site(Mode::single_node, {"--max-connections", "32"});
  create_jobs(site);
  site.admin.post("subscriptions", {{"name", "other"}}, 201);
  REQUIRE(JobConsumer{site.admin}.gets_nothing());
  std::atomic<int> refused = 0;
  std::vector<std::jthread> consumers(12);
  for (std::jthread& consumer : consumers) {
    consumer = std::jthread([&] {
      const http::Response response =
          site.admin.call("POST", "subscriptions/jobs/pull", R"({"wait_ms":60000,"max_events":1})");
      if (response.status >= 400 && contains(response.body, "too many pulls")) ++refused;
    });
  }
  CHECK(eventually([&] { return refused == 7; }));
  CHECK(site.admin.call("POST", "subscriptions/other/pull", R"({"wait_ms":1})").status == 200);
  site.admin.publish(envelopes(0, 12));
}

SERVICE_TEST("roles, policies and formats apply to pulls, and a key can be limited to one") {
  const Site site(mode);
  const std::string id = create_jobs(site, {{"format", "cloudevents"}});
  site.admin.post("subscriptions", {{"name", "secret"}, {"role", "admin"}}, 201);
  site.admin.post("policies", {{"subscription", id}, {"channel", "hidden"}}, 201);
  const json::value key = site.admin.post("/v1/keys", {{"subscription", "jobs"}}, 201);
  const User limited{site, text(key.at("key"))};
  site.admin.publish(envelope(0, "hidden") + envelope(1));
  const json::array items = JobConsumer{limited}.take(1);
  CHECK(items[0].at("event").at("id") == "1");
  CHECK(JobConsumer{limited}.settle("ack", items) == 0);
  CHECK(site.admin.reaches(id, "denied", 1));
  for (const auto& [method, path] : {std::pair("POST", "subscriptions/secret/pull"),
                                     {"POST", "subscriptions/none/settle"},
                                     {"GET", "events"},
                                     {"GET", "subscriptions"},
                                     {"GET", "/v1/events/stream"},
                                     {"POST", "/v1/events"}}) {
    check_refused(limited.call(method, path), 403, {"may only pull"});
  }
  check_refused(site.admin.with_role("editor").call("POST", "subscriptions/secret/pull"), 403);
  check_fails(limited.run({"sub", "--name", "jobs", "test.*"}), 1, {"leave them out"});

  auto waiting = std::async(std::launch::async, [&] {
    return limited.call("POST", "subscriptions/jobs/pull", R"({"wait_ms":20000})");
  });
  CHECK(site.admin.call("DELETE", "/v1/keys/" + text(key.at("id"))).status == 204);
  site.admin.publish(envelope(2));
  CHECK(waiting.get().status != 200);
  CHECK(JobConsumer{site.admin}.take(1)[0].at("event").at("id") == "2");
}

TEST_CASE("a mistake in the use of a pull subscription is explained") {
  const Site site(Mode::single_node);
  const Receiver receiver;
  const std::string id = create_jobs(site);
  const std::string webhook = site.admin.subscribe(receiver);
  const auto post = [&](const std::string& path, const char* body) {
    return site.admin.call("POST", "subscriptions" + path, body);
  };
  check_refused(post("", "{}"), 400, {"endpoint is required for a webhook"});
  check_refused(post("", R"({"name":"jobs"})"), 409, {"already"});
  check_refused(post("", R"({"name":"x","secret":"s"})"), 400, {"secret is only"});
  check_refused(site.admin.call("PATCH", "subscriptions/" + id, R"({"ordered":true})"), 400);
  check_refused(post("/" + id + "/test", ""), 400, {"no endpoint"});
  check_refused(post("/" + webhook + "/pull", ""), 404, {"no pull subscription"});
  check_refused(post("/jobs/pull", R"({"max_events":1001})"), 400, {"max_events"});
  check_refused(post("/jobs/settle", R"({"ack":"x"})"), 400, {"list of leases"});
  check_refused(post("/jobs/settle", R"({"ack":[{"lease":"x","delay_ms":1}]})"), 400, {"retry"});
  check_mentions(post("/jobs/settle", R"({"ack":["> *.x.1"]})").body, {R"("expired":["> *.x.1"])"});
}

SERVICE_TEST("C++ handlers share a pull subscription in order, durable channels included") {
  const Site site(mode);
  KeyOrder order;
  Record audited;
  std::vector<Subscription> members;
  for (const rig::ServiceNode& node : site.nodes) {
    const Puller puller = http_puller(node.url(), rig::admin_key, {}, nullptr);
    members.push_back(puller.subscribe(
        {.name = "ledger", .channels = {"a", "b"}, .retry = {.backoff = 1ms}, .workers = 3},
        [&](const Event& event, const Delivery& delivery) {
          const bool fails = event.id().ends_with("50") && delivery.attempt == 1;
          order.begin(event);
          order.end(event, !fails);
          if (fails) throw std::runtime_error("again");
        }));
    members.push_back(puller.subscribe({.name = "audit"},
                                       on<AuditRecord>([&](const Event& event, const AuditRecord&) {
                                         if (event.id() == "bad") throw Reject("not sealed");
                                         audited.add(event.id());
                                       })));
  }
  site.admin.publish(json_lines(keyed_range(0, 400, 20)) + audit_record("good") +
                     audit_record("bad"));
  REQUIRE(order.handled.reaches(400));
  CHECK(audited.reaches(1));
  CHECK(site.admin.await("dead-letters", 1)[0].at("last_error") == "not sealed");
  members.clear();
  order.check(400);
}

TEST_CASE("the manual's handlers run on an embedded service and on one over HTTP") {
  const rig::Scratch scratch;
  const auto bus = open("inproc://");
  Service service(*bus, {.data = scratch.path("data"),
                         .admin_keys = {rig::admin_key},
                         .listen = "127.0.0.1:0",
                         .logger = nullptr});
  Record seen;
  const auto archive = [&](const Event& event) { seen.add(event.id()); };
  const std::string url = service.url();
  const std::string key = rig::admin_key;
  const busway::Puller puller = busway::http_puller(url, key);  // or: service.puller()
  const auto audit = puller.subscribe({.name = "archive", .channels = {"audit.recorded"}},
                                      [&](const busway::Event& event) { archive(event); });
  std::optional<Completion> open_call;
  std::atomic<bool> is_open = false;
  auto waiting = service.puller().subscribe({.name = "async", .channels = {"test.*"}},
                                            on_async([&](const Event& event, Completion call) {
                                              if (event.id() != "0") {
                                                call.succeed();
                                                return;
                                              }
                                              open_call = std::move(call);
                                              is_open = true;
                                            }));
  service.ingest(Event::from_json(audit_record("a")));
  service.ingest(numbered_range(0, 50));
  CHECK(seen.reaches(1));
  REQUIRE(eventually([&] { return is_open && waiting.stats().handled == 49; }));
  CHECK(waiting.unsubscribe(10ms).unhandled == 1);
  const auto next = service.puller().subscribe({.name = "async"}, seen.ids());
  CHECK(seen.reaches(2));
  CHECK(seen.entries() == Strings{"a", "0"});
  check_mentions(refusal_of([&] {
                   std::ignore = http_puller(url, "wrong").subscribe({.name = "x"}, archive);
                 }),
                 {"key"});
}

TEST_CASE("the command line creates a pull subscription and takes exactly what it prints") {
  const Site site(Mode::single_node);
  output_of(site.admin.run({"webhooks", "create", "--pull", "--name", "jobs"}));
  const User limited{
      site,
      lines_of(output_of(site.admin.run({"keys", "create", "--subscription", "jobs"}))).at(0)};
  site.admin.publish(envelopes(0, 30));
  Strings ids;
  for (const char* count : {"7", "23"}) {
    for (const std::string& line :
         lines_of(output_of(limited.run({"sub", "--name", "jobs", "--count", count}))))
      ids.emplace_back(Event::from_json(line).id());
  }
  CHECK(ids == ids_of(0, 30));
  CHECK(JobConsumer{site.admin}.gets_nothing());
  check_fails(site.admin.run({"webhooks", "create", "--name", "x"}), 2, {"--pull"});
  check_fails(site.admin.run({"webhooks", "rotate", "jobs"}), 1, {"has no secret"});
  check_fails(site.admin.run({"sub", "--name", "jobs", "one.channel"}), 1, {"leave out"});
  check_refused(site.admin.call("POST", "subscriptions/jobs/settle", R"({"ack":["17"]})"), 400,
                {"not a lease"});
  check_mentions(site.admin.run({"sub", "--name", "jbos", "--count", "0"}).errors,
                 {"created the pull subscription"});
}

TEST_CASE("the producers and consumers in Python and Node work with each other") {
  const Site site(Mode::single_node);
  site.admin.post("subscriptions", {{"name", "shipping"}}, 201);
  const auto example = [&](const std::string& file, const Strings& arguments = {}) {
    const std::string path = source_dir + "/examples/" + file;
    CHECK(lines_of(rig::read_file(path)).size() < 40);
    rig::Command command{{file.ends_with(".py") ? "python3" : "node", path},
                         {"BUSWAY_SERVER=" + site.url(), "BUSWAY_KEY=" + rig::admin_key}};
    command.arguments.append_range(arguments);
    return command;
  };
  for (const auto& [producer, consumer] :
       {std::pair("produce.py", "consume.mjs"), {"produce.mjs", "consume.py"}}) {
    const rig::Process process(example(consumer, {"shipping"}));
    const std::string order = std::string("order-of-") + producer;
    check_mentions(output_of(rig::run(example(producer, {order}))), {"stored"});
    CHECK_MESSAGE(eventually([&] { return contains(process.output(), order); }), process.errors());
    REQUIRE(eventually(
        [&] { return site.admin.get("/v1/status").at_pointer("/subscriptions/0/backlog") == 0; }));
  }
}

}  // namespace
}  // namespace busway::test
