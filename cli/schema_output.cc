#include "cli/schema_output.h"

#include <fmt/format.h>

#include "bus/event/json_text.h"
#include "cli/output.h"

namespace busway::cli {
namespace {

std::string body_of_answer(Remote& remote, const http::Request& request) {
  http::Response response = remote.client.send(request);
  http::require_success(response);
  return std::move(response.body);
}

std::string member_of_answer(std::string_view answer, std::string_view key) {
  std::string text = json_member_text("the service's answer", answer, key);
  if (text.empty()) throw std::runtime_error("the answer is not that of a Busway service");
  return text;
}

}  // namespace

void print_schema(Remote remote, const http::Request& request, const Manner& manner) {
  const std::string answer = body_of_answer(remote, request);
  const std::string schema = member_of_answer(answer, "json_schema");
  if (manner.json) {
    write_out(answer + '\n');
    return;
  }
  json::parse_options deep;
  deep.max_depth = max_json_depth + 1;
  json::value item = json::parse(answer, {}, deep);
  if (schema != "null") item.at("json_schema") = schema;
  print_item(item, manner);
}

void print_schemas_as_json(Remote remote) {
  std::vector<std::string> pages;
  std::string cursor;
  do {
    const std::string page = body_of_answer(
        remote,
        {"GET", module_path + "/schemas?limit=1000&cursor=" + http::percent_encode(cursor)});
    const std::string items = member_of_answer(page, "items");
    if (items != "[]") pages.push_back(items.substr(1, items.size() - 2));
    cursor = json::parse(member_of_answer(page, "cursor")).as_string();
  } while (!cursor.empty());
  write_out(fmt::format("[{}]\n", fmt::join(pages, ",")));
}

}  // namespace busway::cli
