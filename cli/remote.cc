#include "cli/remote.h"

#include <fmt/format.h>

#include "base/text.h"
#include "cli/output.h"

namespace busway::cli {
namespace {

http::ClientSettings settings_of(const Target& target) {
  const std::string key(trim(environment("BUSWAY_KEY")));
  if (key.empty()) {
    throw WrongCall(
        "put a key in BUSWAY_KEY; after `serve --single-node`: export BUSWAY_KEY=$(cat "
        "busway-data/admin.key)");
  }
  const std::string url = target.server.empty() ? "http://127.0.0.1:8080" : target.server;
  if (!url.starts_with("http://") && !url.starts_with("https://"))
    throw WrongCall("--server takes a URL such as http://127.0.0.1:8080");
  return {url, key, target.tenant, target.server_ca, std::chrono::minutes(30)};
}

std::string heading_of(std::string field) {
  std::ranges::transform(field, field.begin(),
                         [](char c) { return static_cast<char>(std::toupper(c)); });
  return field;
}

}  // namespace

Remote::Remote(const Target& target) : client(settings_of(target)) {}

json::value Remote::call(const std::string& method, const std::string& path,
                         const json::object& body) {
  const http::Response response =
      client.send({method, path, {}, body.empty() ? "" : json::serialize(body)});
  http::require_success(response);
  if (response.body.empty()) return {};
  boost::system::error_code error;
  json::parse_options deep;
  deep.max_depth = 2 * max_json_depth;
  json::value answer = json::parse(response.body, error, {}, deep);
  if (error) throw std::runtime_error("the answer is not that of a Busway service");
  return answer;
}

json::array Remote::list(const std::string& path, std::size_t limit) {
  json::array items;
  for (std::string cursor; items.size() < limit;) {
    const json::value page =
        call("GET", fmt::format("{}{}limit={}&cursor={}", path,
                                path.find('?') == std::string::npos ? '?' : '&',
                                std::min<std::size_t>(limit - items.size(), 1000),
                                http::percent_encode(cursor)));
    items.insert(items.end(), page.at("items").as_array().begin(),
                 page.at("items").as_array().end());
    if (!page.at("has_more").as_bool()) break;
    cursor = page.at("cursor").as_string();
  }
  return items;
}

std::string Remote::subscription(const std::string& id_or_name) {
  std::vector<std::string> named;
  for (const json::value& item : list(module_path + "/subscriptions")) {
    if (item.at("id").as_string() == id_or_name) return id_or_name;
    if (item.at("name").as_string() == id_or_name) named.emplace_back(item.at("id").as_string());
  }
  if (named.empty()) throw std::runtime_error("there is no subscription " + quote(id_or_name));
  if (named.size() > 1)
    throw std::runtime_error(fmt::format("several are called {}; give an ID: {}", quote(id_or_name),
                                         fmt::join(named, ", ")));
  return named[0];
}

std::string cell(const json::value& value) {  // NOLINT(misc-no-recursion)
  std::string text;
  if (const json::array* list = value.if_array()) {
    for (const json::value& item : *list) text += (text.empty() ? "" : " ") + cell(item);
  } else if (!value.is_null()) {
    text = value.is_string() ? std::string(value.get_string()) : json::serialize(value);
  }
  return text.empty() ? "-" : text;
}

void print_items(const json::array& items, const std::vector<std::string>& fields,
                 const Manner& manner) {
  if (manner.json) {
    print_json(items);
    return;
  }
  std::vector<std::vector<std::string>> rows(1 + items.size());
  for (const std::string& field : fields) {
    rows[0].push_back(heading_of(field));
    for (std::size_t i = 0; i < items.size(); ++i) rows[i + 1].push_back(cell(items[i].at(field)));
  }
  print_table(rows);
}

void print_item(const json::value& item, const Manner& manner) {
  if (manner.json) {
    print_json(item);
    return;
  }
  std::vector<std::vector<std::string>> rows;
  for (const auto& [name, value] : item.as_object()) rows.push_back({name, cell(value)});
  print_table(rows);
}

void print_deliveries(const json::array& items, const Manner& manner) {
  print_items(items,
              {"id", "event_seq", "event_type", "event_id", "status", "attempts", "next_attempt_at",
               "last_error"},
              manner);
}

}  // namespace busway::cli
