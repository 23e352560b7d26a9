#include "bench/own_event_runs.h"

#include <google/protobuf/util/json_util.h>
#include <simdjson.h>

#include <busway/busway.h>
#include <busway/describe.h>
#include <busway/schemas.h>

#include "bench/fleet.h"
#include "bench/order.pb.h"
#include "bench/own_namespace.h"
#include "bus/event/event_access.h"

namespace busway::bench {
namespace {

struct Customer {
  std::string name;
  std::string country;
  bool vip = false;
};
struct OrderLine {
  std::string sku;
  int quantity = 0;
  int cents = 0;
};
struct OrderStruct {
  std::uint32_t n = 0;
  std::string order;
  std::string account;
  std::string currency;
  Customer customer;
  std::vector<OrderLine> lines;
  std::string address;
};
// NOLINTBEGIN
BOOST_DESCRIBE_STRUCT(Customer, (), (name, country, vip))
BOOST_DESCRIBE_STRUCT(OrderLine, (), (sku, quantity, cents))
BOOST_DESCRIBE_STRUCT(OrderStruct, (), (n, order, account, currency, customer, lines, address))
// NOLINTEND

std::vector<wire::Order> messages_of(const OrderBook& book) {
  std::vector<wire::Order> messages;
  for (const OrderBook::Entry& entry : book.entries()) {
    require_valid_run(
        google::protobuf::util::JsonStringToMessage(entry.json, &messages.emplace_back()).ok(),
        "an order does not fit its message");
  }
  return messages;
}

template <class PayloadOf>
Sample publish_orders(Bus& bus, const OrderBook& book, std::int64_t events, PayloadOf payload_of) {
  const Meter meter;
  Envelope envelope{.source = "shop"};
  for (std::int64_t i = 0; i < events; ++i) {
    envelope.type = book.at(i).channel;
    envelope.subject = book.at(i).subject;
    bus.publish_async(envelope, payload_of(book.index_of(i)));
  }
  bus.flush();
  bus.wait_idle(std::chrono::minutes(5));
  return meter.finish(events);
}

Sample run_form(Bus& bus, const OrderBook& book, OrderForm form, std::int64_t events,
                OrderChecker& checker) {
  const SubscribeOptions group{.name = "ledger"};
  if (form == OrderForm::json) {
    const Subscription subscription = bus.subscribe(
        group, [&](const Event& event) { checker.take_text(EventAccess::payload(event)); });
    return publish_orders(bus, book, events,
                          [&](std::size_t i) { return Json{book.entries()[i].json}; });
  }
  if (form == OrderForm::protobuf) {
    const std::vector<wire::Order> messages = messages_of(book);
    const Subscription subscription = bus.subscribe<wire::Order>(
        group, [&](const Event&, const wire::Order& order) { checker.take(order.n()); });
    return publish_orders(bus, book, events, [&](std::size_t i) { return Payload(messages[i]); });
  }
  std::vector<OrderStruct> structs;
  for (const OrderBook::Entry& entry : book.entries())
    structs.push_back(JsonCodec<OrderStruct>::read(entry.json));
  const Subscription subscription = bus.subscribe<OrderStruct>(
      group, [&](const Event&, const OrderStruct& order) { checker.take(order.n); });
  return publish_orders(bus, book, events, [&](std::size_t i) { return Payload(structs[i]); });
}

}  // namespace

Sample run_orders(const std::string& address, const OrderBook& book, OrderForm form,
                  std::int64_t events, const BusOptions& options) {
  return in_own_namespace(address, [&](const std::string& own) {
    OrderChecker checker(book);
    Sample sample = run_form(*open(own, options), book, form, events, checker);
    checker.require(events);
    return sample;
  });
}

BusOptions with_order_schemas() {
  constexpr std::string_view schema = R"({
    "$schema": "https://json-schema.org/draft/2020-12/schema", "type": "object",
    "required": ["n", "order", "account", "currency", "customer", "lines"],
    "properties": {
      "n": {"type": "integer", "minimum": 1}, "order": {"type": "string"},
      "account": {"type": "string"}, "currency": {"enum": ["EUR", "USD"]},
      "customer": {"type": "object", "required": ["name"], "properties": {
        "name": {"type": "string"}, "country": {"type": "string", "maxLength": 2},
        "vip": {"type": "boolean"}}},
      "lines": {"type": "array", "minItems": 1, "items": {
        "type": "object", "required": ["sku", "quantity", "cents"], "properties": {
          "sku": {"type": "string"}, "quantity": {"type": "integer", "minimum": 1},
          "cents": {"type": "integer"}}}},
      "address": {"type": "string"}}})";
  const auto schemas = std::make_shared<SchemaRegistry>();
  for (int i = 0; i < 20; ++i)
    schemas->add({.type = fmt::format("order.step{}", i), .json_schema = std::string(schema)});
  return {.schemas = schemas};
}

Sample run_fleet(const std::string& address, int processes, std::int64_t events_each) {
  return in_own_namespace(address, [&](const std::string& own) {
    const auto bus = open(own);
    // As for the baseline, the consumer is there before the clock starts.
    bus->subscribe({.name = "ledger"}, [](const Event&) {}).unsubscribe();
    Fleet fleet({"busway", own}, processes, events_each);
    const Subscription subscription =
        bus->subscribe({.name = "ledger"}, [&](const Event& event) { fleet.take(event); });
    std::ignore = rig::eventually([&] { return fleet.has_all(); }, std::chrono::minutes(5));
    return fleet.finish();
  });
}

Sample run_simdjson(const OrderBook& book, std::int64_t events) {
  std::vector<simdjson::padded_string> texts;
  for (const OrderBook::Entry& entry : book.entries()) texts.emplace_back(entry.json);
  simdjson::dom::parser parser;
  std::int64_t valid = 0;
  const Meter meter;
  for (std::int64_t i = 0; i < events; ++i)
    valid += parser.parse(texts[book.index_of(i)]).error() == simdjson::SUCCESS ? 1 : 0;
  require_valid_run(valid == events, "an order is not valid JSON");
  return meter.finish(events);
}

Sample run_protobuf_parser(const OrderBook& book, std::int64_t events) {
  std::vector<std::string> encoded;
  for (const wire::Order& message : messages_of(book))
    encoded.push_back(message.SerializeAsString());
  OrderChecker checker(book);
  wire::Order order;
  const Meter meter;
  for (std::int64_t i = 0; i < events; ++i)
    checker.take(order.ParseFromString(encoded[book.index_of(i)]) ? order.n() : 0);
  checker.require(events);
  return meter.finish(events);
}

}  // namespace busway::bench
