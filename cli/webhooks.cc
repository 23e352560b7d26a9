#include <fmt/format.h>

#include "base/text.h"
#include "base/text_file.h"
#include "cli/output.h"
#include "cli/remote.h"
#include "cli/service_commands.h"

namespace busway::cli {
namespace {

json::value call_on_subscription(const Order& order, const std::string& method,
                                 std::string_view action, const json::object& body = {}) {
  Remote remote(order.target);
  return remote.call(
      method,
      fmt::format("{}/subscriptions/{}{}", module_path, remote.subscription(order.subject), action),
      body);
}

json::object with_given_secret(json::object fields) {
  if (const std::string secret = environment("BUSWAY_WEBHOOK_SECRET"); !secret.empty())
    fields["secret"] = secret;
  return fields;
}

void print_secret(const json::value& answer, const Manner& manner) {
  if (manner.json) {
    print_json(answer);
    return;
  }
  fmt::print(stderr, "the secret of the subscription {}, which is shown only now:\n",
             cell(answer.at("id")));
  write_out(cell(answer.at("secret")) + '\n');
}

}  // namespace

json::object read_header_file(const std::string& file) {
  json::object headers;
  const std::string text = read_text_file(file);
  std::size_t number = 0;
  for (std::string_view line : split(text, '\n')) {
    ++number;
    if (trim(line).empty()) continue;
    if (line.find(':') == std::string_view::npos)
      throw std::runtime_error(
          fmt::format("{}:{}: a header is Name: value", printable(file), number));
    const std::string_view name = trim(take_until(line, ':'));
    if (!headers.emplace(name, trim(line)).second)
      throw std::runtime_error(
          fmt::format("{}:{}: {} is there twice", printable(file), number, quote(name)));
  }
  return headers;
}

void list_webhooks(const Order& order) {
  print_items(Remote(order.target).list(module_path + "/subscriptions"),
              {"id", "name", "enabled", "role", "endpoint", "event_types"}, order.manner);
}

void create_webhook(const Order& order) {
  Remote remote(order.target);
  const std::string path = module_path + "/subscriptions";
  // The service allows it, but then no command could go by the name.
  if (const json::value* name = order.fields.if_contains("name"); name != nullptr && *name != "") {
    for (const json::value& other : remote.list(path)) {
      if (other.at("name") == *name)
        throw std::runtime_error("a subscription is called " + quote(cell(*name)) + " already");
    }
  }
  print_secret(remote.call("POST", path, with_given_secret(order.fields)), order.manner);
}

void show_webhook(const Order& order) {
  print_item(call_on_subscription(order, "GET", ""), order.manner);
}

void update_webhook(const Order& order) {
  // Another scheme may need a secret of another form.
  print_item(call_on_subscription(
                 order, "PATCH", "",
                 order.fields.contains("signing") ? with_given_secret(order.fields) : order.fields),
             order.manner);
}

void delete_webhook(const Order& order) {
  Remote remote(order.target);
  const std::string id = remote.subscription(order.subject);
  const json::value status = order.manner.yes ? json::object{{"subscriptions", json::array()}}
                                              : remote.call("GET", "/v1/status");
  for (const json::value& report : status.at("subscriptions").as_array()) {
    if (report.at("id").as_string() != id) continue;
    const auto count = [&](const char* name) { return report.at(name).to_number<std::uint64_t>(); };
    confirm(fmt::format("Delete {}, with {} owed and {}?", quote(order.subject),
                        counted(count("backlog"), "event"),
                        counted(count("dead") + count("denied"), "dead letter")));
  }
  remote.call("DELETE", fmt::format("{}/subscriptions/{}", module_path, id));
}

void rotate_webhook(const Order& order) {
  print_secret(call_on_subscription(order, "POST", "/rotate-secret", with_given_secret({})),
               order.manner);
}

void test_webhook(const Order& order) {
  const json::value outcome = call_on_subscription(order, "POST", "/test");
  print_item(outcome, order.manner);
  if (!outcome.at("delivered").as_bool())
    throw std::runtime_error("the test event was not delivered: " + cell(outcome.at("error")));
}

void replay_webhook(const Order& order) {
  const json::value range = call_on_subscription(order, "POST", "/replay", order.fields);
  if (range.at("from_seq").as_int64() > range.at("to_seq").as_int64())
    throw std::runtime_error("the log has nothing in that range; busway status shows its last Seq");
  print_item(range, order.manner);
}

void list_deliveries(const Order& order) {
  Remote remote(order.target);
  const json::value* status = order.fields.if_contains("status");
  print_deliveries(
      remote.list(fmt::format("{}/deliveries?subscription={}&status={}", module_path,
                              remote.subscription(order.subject),
                              status == nullptr ? "" : http::percent_encode(cell(*status)))),
      order.manner);
}

void redeliver(const Order& order) {
  print_item(Remote(order.target)
                 .call("POST", fmt::format("{}/deliveries/{}/redeliver", module_path,
                                           http::percent_encode(order.subject))),
             order.manner);
}

}  // namespace busway::cli
