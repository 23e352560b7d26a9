// Runs the manual's C++ samples. The first test checks that these copies match the pages.

#include <iostream>

#include <busway/broker.h>
#include <busway/cloudevents.h>
#include <busway/describe.h>
#include <busway/schemas.h>
#include <busway/sinks.h>

#include "tests/cli/manual.h"
#include "tests/common/encryption_keys.h"
#include "tests/common/shop.pb.h"
#include "tests/common/shop_schema.h"
#include "tests/common/world.h"

// NOLINTBEGIN(misc-use-internal-linkage,*-macro-*)
struct Invoice {
  std::string customer;
  std::int64_t cents = 0;
  std::optional<std::string> note;
};
BOOST_DESCRIBE_STRUCT(Invoice, (), (customer, cents, note))

struct Tags {
  std::vector<std::string> names;
};

template <>
struct busway::JsonCodec<Tags> {
  static std::string write(const Tags& tags) {
    return boost::json::serialize(boost::json::value_from(tags.names));
  }
  static Tags read(std::string_view json) {
    return {boost::json::value_to<std::vector<std::string>>(boost::json::parse(json))};
  }
};
// NOLINTEND(misc-use-internal-linkage,*-macro-*)

namespace {

using busway::test::Record;
using busway::test::Strings;

std::string without_spaces(std::string text) {
  std::erase_if(text, [](char c) { return c == ' ' || c == '\n' || c == '"'; });
  return text;
}

TEST_CASE("each C++ sample of the manual is in a source that the tests run") {
  std::string sources;
  for (const char* file : {"tests/cli/doc_samples_test.cc", "examples/billing.cc",
                           "examples/shop.cc", "tests/service/pull_test.cc"}) {
    sources += without_spaces(busway::rig::read_file(busway::test::source_dir + '/' + file));
  }
  for (const auto& page : std::filesystem::directory_iterator(busway::test::source_dir + "/docs")) {
    for (const std::string& sample :
         busway::test::samples_in("docs/" + page.path().filename().string(), "cpp")) {
      CHECK_MESSAGE(busway::test::contains(sources, without_spaces(sample)), sample);
    }
  }
}

TEST_CASE("the manual's samples publish and subscribe") {
  const auto bus = busway::open("inproc://", {.logger = {}});
  Record seen;
  const auto ship = [&](const std::string& json) { seen.add("ship " + json); };
  const auto ask = [&](const busway::ApprovalRequest& request) {
    seen.add("ask " + request.action);
  };
  const auto tell = [&](const busway::ApprovalResolution& result) {
    seen.add("tell " + result.outcome);
  };
  const auto book = [&](const shop::Order& paid) { seen.add("book " + paid.item()); };
  const auto bank_is_closed = [] { return false; };
  const auto charge = [&](const busway::Event& event) {
    seen.add("charge " + std::string(event.subject()));
  };
  const auto costs =
      bus->subscribe<busway::CostSample>({}, [&](const auto&, const auto&) { seen.add("cost"); });
  const auto orders =
      bus->subscribe({.name = "shipping", .channels = {"order.*"}},
                     [&](const busway::Event& event) { ship(event.payload_json()); });

  const auto approvals = bus->subscribe(
      {.name = "approvals"},
      busway::on<busway::ApprovalRequest>([&](const auto&, const auto& request) { ask(request); }),
      busway::on<busway::ApprovalResolution>(
          [&](const auto&, const auto& result) { tell(result); }),
      busway::on<shop::Order>("order.paid", [&](const auto&, const auto& paid) { book(paid); }));
  const auto payments = bus->subscribe(
      {.name = "payments", .channels = {"order.paid"}, .retry = {.max_attempts = 10}},
      [&](const busway::Event& event, const busway::Delivery& delivery) {
        if (event.subject().empty()) throw busway::Reject("no account");
        if (delivery.attempt < 3 && bank_is_closed())
          throw busway::RetryAfter(std::chrono::minutes(1));
        charge(event);
      });

  const busway::CostSample cost = busway::rig::sample_cost(1);
  const std::vector samples{cost, cost};
  shop::Order order;
  order.set_item("tea");
  const std::string png = "PNG";
  bus->publish({.tenant = "acme", .source = "gateway"}, cost);  // a built-in payload
  bus->publish({.type = "order.paid"}, busway::Json{R"({"order":17})"});
  bus->publish({.type = "order.paid"}, order);  // your Protocol Buffers message
  bus->publish({.type = "scan.done"}, busway::Bytes{"image/png", png});
  for (const busway::CostSample& sample : samples) bus->publish_async({}, sample);
  try {
    bus->flush();
  } catch (const busway::PublishError& error) {
    for (const auto& failure : error.failures()) bus->publish(failure.events);
  }
  bus->publish({.type = "order.paid", .subject = "a-1"}, order);
  bus->publish({}, busway::ApprovalRequest{"1", "deploy", "service", "critical", 2});
  bus->publish({}, busway::ApprovalResolution{"1", "deploy", {}, {}, "approved"});
  bus->wait_idle();
  for (const char* entry :
       {R"(ship {"order":17})", "book tea", "charge a-1", "ask deploy", "tell approved"})
    CHECK(seen.has(entry));
  CHECK(std::ranges::count(seen.entries(), "cost") == 3);
  CHECK(bus->dead_letters({.subscriber = "payments"}).size() == 2);
}

TEST_CASE("the manual's samples publish and handle types of the user's own") {
  const std::string descriptors = busway::test::shop_descriptor_set();
  const auto schemas = std::make_shared<busway::SchemaRegistry>();
  schemas->add({.type = "order.paid", .descriptor_set = descriptors, .message = "shop.Order"});
  const std::string address = "inproc://";
  const std::string key = busway::test::first_key;
  const auto secured = busway::open(address, {.compress = true, .encryption_keys = {key}});
  const auto bus = busway::open(address, {.schemas = schemas, .logger = {}});
  Record seen;
  const auto send = [&](const Invoice& invoice) { seen.add(invoice.customer); };
  const auto billing =
      bus->subscribe<Invoice>({.name = "billing", .channels = {"invoice.sent"}},
                              [&](const busway::Event&, const Invoice& invoice) { send(invoice); });
  bus->publish({.type = "invoice.sent"}, Invoice{.customer = "acme", .cents = 2495, .note = {}});

  bus->publish({.type = "invoice.sent"}, Tags{{"late"}});
  bus->wait_idle();
  CHECK(seen.entries() == Strings{"acme"});
  const busway::DeadLetter dead = bus->dead_letters().at(0);
  CHECK(dead.reason == "Payload must be an object");
  CHECK(dead.event.value_or(busway::test::numbered(0)).as<Tags>().names == Strings{"late"});
  CHECK_THROWS_AS(bus->publish({.type = "order.paid"}, shop::Refund()), busway::Error);
}

TEST_CASE("the manual's sample and commands work on a bus in a folder") {
  const busway::rig::Scratch scratch;
  const auto in_scratch = [&](std::string text) {
    constexpr std::string_view shown = "/var/lib/shop";
    for (std::size_t at = 0; (at = text.find(shown, at)) != std::string::npos;)
      text.replace(at, shown.size(), scratch.path());
    return text;
  };
  // The manual has: const auto bus = busway::open("file:///var/lib/shop/bus");
  const auto bus = busway::open(in_scratch("file:///var/lib/shop/bus"));
  const std::string commands = in_scratch(busway::test::samples_in("docs/folder.md", "sh").at(0));
  busway::test::check_mentions(busway::test::output_of(busway::rig::run(
                                   busway::test::shell_command(commands, scratch.path(), {}))),
                               {"journal_events", "No dead letters", "backed up"});
}

TEST_CASE("the manual's hooks record spans") {
  struct Span {
    [[nodiscard]] std::string traceparent() const { return name; }
    void end(std::optional<std::string_view> failure) const {
      ended->add(name + std::string(failure.value_or("")));
    }
    std::string name;
    Record* ended;
  };
  struct Tracer {
    Span start(const std::string& kind, std::string_view what, const std::string& parent) {
      return {parent + '/' + kind + ' ' + std::string(what), &ended};
    }
    Record ended;
  } tracer;
  const std::string address = "inproc://";
  busway::Hooks hooks;
  hooks.on_publish = [&](const busway::Event& event, busway::TextMap& metadata) -> busway::HookEnd {
    auto span = tracer.start("publish", event.type(), metadata["traceparent"]);
    metadata["traceparent"] = span.traceparent();
    return [span = std::move(span)](auto failure) mutable { span.end(failure); };
  };
  hooks.on_handle = [&](const busway::Event& event, std::string_view group,
                        int) -> busway::HookEnd {
    auto span = tracer.start("handle", group, event.metadata()["traceparent"]);
    return [span = std::move(span)](auto failure) mutable { span.end(failure); };
  };
  const auto bus = busway::open(address, {.hooks = hooks});
  const auto member = bus->subscribe({.name = "n"}, [](const busway::Event&) {});
  bus->publish(busway::Event({.type = "a"}));
  bus->wait_idle();
  CHECK(tracer.ended.sorted() == Strings{"/publish a", "/publish a/handle n"});
}

TEST_CASE("the manual's sample schedules and cancels an event") {
  const auto bus = busway::open("inproc://");
  const busway::Event reminder({.id = "unpaid-17", .type = "order.unpaid", .subject = "order-17"});
  bus->publish_after(std::chrono::days(3), reminder);

  // Later, in any process of the namespace:
  if (bus->cancel_scheduled("unpaid-17")) std::cout << "No reminder will be sent.\n";
  CHECK(bus->scheduled_count() == 0);
}

TEST_CASE("the manual's samples of consumer groups run") {
  const auto bus = busway::open("inproc://");
  Record seen;
  const auto book = [&](const busway::Event& entry) { seen.add("book " + entry.payload_json()); };
  const auto count = [&](const busway::Event& event) { seen.add(event.type()); };
  const auto reply = [&](bool is_published) { seen.add(is_published ? "published" : "failed"); };
  const auto start_charge = [&](const busway::Event&, busway::Completion completion) {
    seen.add("charge");
    completion.succeed();
  };
  const auto by_tenant = bus->subscribe(
      {.name = "quotas",
       .key = [](const busway::Event& event) { return std::string(event.tenant()); }},
      [&](const busway::Event& event) { count(event); });
  const auto payments = bus->subscribe(
      {.name = "payments", .channels = {"order.placed"}, .max_open = 100},
      busway::on_async([&](const busway::Event& order, busway::Completion completion) {
        start_charge(order, std::move(completion));  // Later: completion.succeed(), or fail(error)
      }));
  const auto ledger =
      bus->subscribe({.name = "ledger", .channels = {"ledger.*"}, .retry = {.max_attempts = 0}},
                     [&](const busway::Event& entry) { book(entry); });

  bus->publish({.type = "ledger.deposit", .subject = "account-17"},
               busway::Json{R"({"amount":100})"});
  const busway::Event receipt({.type = "order.placed"});
  bus->publish_async(receipt,
                     [&](const std::optional<busway::Error>& failure) { reply(!failure); });
  bus->flush();
  bus->wait_idle();
  CHECK(seen.sorted() ==
        Strings{"charge", "published", "order.placed", "ledger.deposit", R"(book {"amount":100})"});
}

TEST_CASE("the manual's samples validate, route and convert events") {
  const std::string address = "inproc://";
  const auto schemas = std::make_shared<busway::SchemaRegistry>();
  schemas->add({.type = "order.paid",
                .required = {"order"},
                .json_schema = R"({"properties":{"order":{"type":"integer"}}})"});
  const auto checked = busway::open(address, {.schemas = schemas});
  CHECK_THROWS_AS(checked->publish({.type = "order.paid"}, busway::Json{"{}"}), busway::Error);

  const auto bus = busway::open(address, {.logger = {}});
  Record audited;
  Record routed;
  const auto audit = [&](const busway::Event& seen) { audited.add(seen.id()); };
  const auto observer = bus->subscribe({.channels = {"order.eu", "alerts"}},
                                       [&](const busway::Event& seen) { routed.add(seen.type()); });
  const auto rejecting = bus->subscribe({.channels = {"order.paid"}},
                                        [](const busway::Event&) { throw busway::Reject("no"); });
  busway::Broker broker(*bus);
  broker.add({"eu-orders",
              {.type = "order.paid", .pattern = "eu.>"},
              busway::republish(*bus, "order.eu")});
  broker.add({"audit", {.source = "shop"}, [&](const busway::Event& seen) { audit(seen); }});
  broker.subscribe();
  bus->on_dead_letter(busway::forward_to(busway::republish(*bus, "alerts")));
  const busway::Event event({.id = "1", .type = "order.paid", .source = "shop", .subject = "eu.fr"},
                            busway::Json{"17"});
  bus->publish(event);
  bus->wait_idle();
  CHECK(audited.has("1"));
  CHECK(routed.sorted() == Strings{"alerts", "order.eu"});

  const std::string json = busway::cloudevents::to_json(event);
  const auto request = busway::cloudevents::to_http(event, busway::cloudevents::Mode::binary);
  const std::vector<busway::Event> received =
      busway::cloudevents::from_http(request.headers, request.body);
  CHECK(busway::cloudevents::from_json(json) == event);
  CHECK(received.at(0) == event);
  const std::string shown = busway::test::samples_in("docs/events.md", "json").at(0);
  CHECK(busway::Event::from_json(shown).to_json() + '\n' == shown);
}

}  // namespace
