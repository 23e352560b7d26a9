#include <boost/json/array.hpp>
#include <fmt/format.h>

#include "base/text.h"
#include "bus/catalog/documents.h"
#include "cli/commands/offline_commands.h"
#include "cli/common/output.h"

namespace busway::cli {
namespace {

// NOLINTNEXTLINE(misc-no-recursion): objects nest one deep
void add_fields(const PayloadSpec& payload, const std::string& prefix, std::vector<Row>& rows) {
  for (const FieldSpec& field : payload.fields) {
    std::string rules = describe_rules(field);
    std::erase(rules, '`');
    if (field.key) rules.replace(rules.rfind("*key*"), std::string::npos, "key");
    rows.push_back({prefix + std::string(field.name), rules + ". " + std::string(field.meaning)});
    if (field.object != nullptr) add_fields(*field.object, std::string(field.name) + ".", rows);
  }
}

void show_channel(const std::string& name, const OutputOptions& output) {
  const ChannelSpec* channel = find_channel(name);
  if (channel == nullptr) throw std::runtime_error(quote(name) + " is not a built-in channel");
  if (output.json) {
    print_json(describe_channel(*channel, /*with_schema=*/true));
    return;
  }
  write_out(fmt::format("{}: {}\n", name, channel->summary));
  for (const PayloadSpec* payload : {channel->payload, channel->other_payload}) {
    if (payload == nullptr) continue;
    write_out(fmt::format("\n{}: {}\n", payload->name, payload->meaning));
    std::vector<Row> rows{{"FIELD", "RULE AND MEANING"}};
    add_fields(*payload, "", rows);
    print_table(rows);
  }
}

}  // namespace

void show_catalog(const CatalogArguments& arguments, const OutputOptions& output) {
  if (arguments.markdown) {
    write_out(catalog_reference());
    return;
  }
  if (!arguments.channel.empty()) {
    show_channel(arguments.channel, output);
    return;
  }
  boost::json::array list;
  std::vector<Row> rows{{"CHANNEL", "TRANSPORT", "STABILITY", "PERMISSION", "PAYLOAD"}};
  for (const ChannelSpec& channel : catalog()) {
    list.push_back(describe_channel(channel, /*with_schema=*/false));
    std::string payloads(channel.payload->name);
    if (channel.other_payload != nullptr)
      payloads.append(" or ").append(channel.other_payload->name);
    rows.push_back({std::string(channel.name), std::string(name_of(channel.transport)),
                    channel.stable ? "stable" : "beta", std::string(channel.permission), payloads});
  }
  if (output.json) {
    print_json(list);
  } else {
    print_table(rows);
  }
}

void show_asyncapi() { print_json(asyncapi_document()); }

}  // namespace busway::cli
