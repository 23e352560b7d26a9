// Structs, types with a JsonCodec, and Protocol Buffers schemas.

#include <simdjson.h>

#include <map>

#include <busway/describe.h>
#include <busway/schemas.h>

#include "base/text.h"
#include "tests/common/shop_schema.h"
#include "tests/unit/generators.h"

namespace own {

struct Cents {
  int value = 0;
  bool operator==(const Cents&) const = default;
};
enum class Size : std::uint8_t { small, large };
struct Named {
  std::string name;
  bool operator==(const Named&) const = default;
};
struct Parcel : Named {
  std::int64_t number = 0;
  double weight = 0;
  Size size = Size::small;
  Cents price;
  busway::Time sent;
  std::optional<std::string> note;
  std::vector<bool> checks;
  std::map<std::string, std::uint8_t> counts;
  std::vector<Parcel> inner;
  bool operator==(const Parcel&) const = default;  // NOLINT(misc-no-recursion)
};
struct Refund {
  std::uint8_t cents = 0;
  std::optional<Size> size;
};
// NOLINTBEGIN
BOOST_DESCRIBE_ENUM(Size, small, large)
BOOST_DESCRIBE_STRUCT(Named, (), (name))
BOOST_DESCRIBE_STRUCT(Parcel, (Named),
                      (number, weight, size, price, sent, note, checks, counts, inner))
BOOST_DESCRIBE_STRUCT(Refund, (), (cents, size))
// NOLINTEND

}  // namespace own

template <>
struct busway::JsonCodec<own::Cents> {
  static std::string write(const own::Cents& cents) { return std::to_string(cents.value); }
  static own::Cents read(std::string_view json) { return {std::stoi(std::string(json))}; }
};

namespace busway::test {
namespace {

own::Parcel any_parcel(int depth = 0) {  // NOLINT(misc-no-recursion)
  own::Parcel parcel;
  parcel.name = any_text();
  parcel.number = any_integer();
  parcel.weight = double(any_integer()) / one_of({1.0, 3.0, 1e300});
  parcel.size = one_of({own::Size::small, own::Size::large});
  parcel.price = {below(1000)};
  if (below(2) == 0) parcel.sent = Time(below(2'000'000'000), below(1'000'000'000));
  if (below(2) == 0) parcel.note = any_text();
  for (int left = below(3); left > 0; --left) parcel.checks.push_back(below(2) == 0);
  for (int left = below(3); left > 0; --left) parcel.counts[any_text()] = below(256);
  for (int left = below(3 - depth); left > 0; --left) parcel.inner.push_back(any_parcel(depth + 1));
  return parcel;
}

template <class T>
T decoded(const char* json) {
  return Event({.type = "a"}, Json{json}).as<T>();
}

}  // namespace

TEST_CASE("a described struct comes back whole, even into an object that is reused") {
  own::Parcel reused;
  check_property([&] {
    const own::Parcel parcel = any_parcel();
    Event::from_json(Event({.type = "a"}, parcel).to_json()).decode(reused);
    RC_ASSERT(reused == parcel);
  });
}

TEST_CASE("a described struct is plain JSON, read in any order and with unknown members") {
  CHECK(Event({.type = "a"}, own::Refund{7, own::Size::large}).payload_json() ==
        R"({"cents":7,"size":"large"})");
  const auto refund =
      decoded<own::Refund>(R"({"new":[{"cents":1}],"size":"small","\u0063ents":7.0})");
  CHECK(refund.cents == 7);
  CHECK(refund.size == own::Size::small);
  CHECK(!decoded<own::Refund>(R"({"cents":0})").size);
  CHECK(JsonCodec<own::Refund>::read(" { \"cents\" : 9 }\n").cents == 9);
}

TEST_CASE("JSON that does not fit a struct is refused with the path, and never changed to fit") {
  for (const auto& [json, message] : std::vector<std::pair<const char*, const char*>>{
           {"{}", "Payload lacks the member cents"},
           {"[]", "Payload must be an object"},
           {R"({"cents":"7"})", "Payload.cents must be a number"},
           {R"({"cents":null})", "Payload.cents must be a number"},
           {R"({"cents":256})", "Payload.cents must fit"},
           {R"({"cents":-1})", "Payload.cents must fit"},
           {R"({"cents":7.5})", "Payload.cents must fit"},
           {R"({"cents":1e2})", "Payload.cents must fit"},
           {R"({"cents":1,"size":"small\u0000"})", "Payload.size must be one of"}}) {
    check_mentions(refusal_of([&] { decoded<own::Refund>(json); }), {message});
  }
  check_mentions(refusal_of([] { decoded<own::Cents>("true"); }), {"cannot be decoded"});
  check_mentions(refusal_of([] { std::ignore = Event({.type = "a"}, Bytes{}).as<own::Cents>(); }),
                 {"not JSON"});
  own::Parcel parcel;
  parcel.weight = std::numeric_limits<double>::quiet_NaN();
  check_mentions(refusal_of([&] { Event({.type = "a"}, parcel); }), {"NaN"});
  check_mentions(refusal_of([] { Event({.type = "a"}, own::Named{"\xFF"}); }), {"UTF-8"});
}

TEST_CASE("the quick check of JSON accepts exactly what the thorough one does") {
  const auto is_accepted = [](const std::function<void()>& check) {
    try {
      check();
      return true;
    } catch (const Error&) {
      return false;
    }
  };
  check_property([&] {
    for (int round = 0; round < 20; ++round) {
      auto [text, end] = one_of<std::pair<std::string, std::string>>(
          {{"", ""}, {"", ""}, {"[", "]"}, {"{\"a\":", "}"}});
      for (int left = 1 + below(3); left > 0; --left) {
        text += one_of<std::string>({"1",
                                     "-",
                                     "0",
                                     ".5",
                                     "e9",
                                     "e999",
                                     " ",
                                     ",",
                                     "tru",
                                     "e",
                                     "null",
                                     "\"a b\"",
                                     R"("\ud800")",
                                     R"("\udc00")",
                                     R"("\x")",
                                     R"("\u00e9\n")",
                                     R"("\u00g0")",
                                     "\"a long string, é and more\"",
                                     "\"\xC3\"",
                                     "\"\\",
                                     ":",
                                     "\"\t\"",
                                     "99999999999999999999",
                                     "[]",
                                     "{}",
                                     std::string(1, '\0'),
                                     "\xEF\xBB\xBF"});
      }
      text += end;
      // The quick check leaves a text with a surrogate pair to the thorough one.
      RC_ASSERT(is_accepted([&] { compact_json("it", "[0," + text + ']'); }) ==
                is_accepted([&] { compact_json("it", R"(["\ud83d\ude00",)" + text + ']'); }));
    }
  });
}

TEST_CASE("a program that is not optimized can use simdjson beside Busway") {
  const simdjson::padded_string text(std::string(R"([{"cents":7}])"));
  simdjson::ondemand::parser parser;
  simdjson::ondemand::document document = parser.iterate(text);
  for (simdjson::ondemand::value refund : document.get_array())
    CHECK(refund["cents"].get_int64().value() == 7);
  CHECK(Event::from_json(R"({"Type":"a","Payload":[{"cents":7}]})").payload_json() ==
        R"([{"cents":7}])");
}

TEST_CASE("a descriptor set checks a channel's payloads, and gives their JSON form") {
  SchemaRegistry registry;
  registry.add({.type = "order", .descriptor_set = shop_descriptor_set(), .message = "shop.Order"});
  const auto order = [](const Payload& payload) {
    return Event({.type = "order", .subject = "a-1"}, payload);
  };
  const Event event = order(tea_order());
  registry.check(event);
  const Event readable = registry.with_json_payload(event).value_or(event);
  CHECK(readable == Event(event.envelope(), Json{tea_order_json}));
  registry.check(readable);
  CHECK(readable.as<shop::Order>().item() == "tea");
  const std::string bytes = tea_order().SerializeAsString();
  registry.check(order(Bytes{"application/x-protobuf", bytes}));

  for (const auto& [refused, message] : std::vector<std::pair<Event, const char*>>{
           {order(shop::Refund()), "not a shop.Order"},
           {order(Bytes{"image/png", bytes}), "not a shop.Order"},
           {order(Bytes{"application/protobuf", "\xFF"}), "not a valid shop.Order"},
           {order(Bytes{"application/protobuf", bytes + "\x18\x01"}), "next version"},
           {order(Json{R"({"cents":1})"}), "not the JSON form"}}) {
    check_mentions(refusal_of([&] { registry.check(refused); }), {message});
    CHECK(!registry.with_json_payload(refused));
  }
}

TEST_CASE("a descriptor set that cannot be used is refused with the remedy") {
  google::protobuf::FileDescriptorSet importing;
  importing.ParseFromString(shop_descriptor_set());
  importing.mutable_file(0)->add_dependency("money.proto");
  for (const auto& [schema, message] : std::vector<std::pair<Schema, const char*>>{
           {{.type = "a", .descriptor_set = "syntax = \"proto3\";", .message = "A"}, "protoc"},
           {{.type = "a", .descriptor_set = importing.SerializeAsString(), .message = "A"},
            "--include_imports"},
           {{.type = "a", .descriptor_set = shop_descriptor_set(), .message = "Order"},
            "full name"},
           {{.type = "a", .descriptor_set = shop_descriptor_set()}, "needs both"}}) {
    check_mentions(refusal_of([&] { SchemaRegistry().add(schema); }), {message});
  }
}

}  // namespace busway::test
