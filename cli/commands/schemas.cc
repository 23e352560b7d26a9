#include <boost/json/parse.hpp>

#include <filesystem>

#include "base/text.h"
#include "base/text_file.h"
#include "bus/event/json_text.h"
#include "cli/commands/service_commands.h"

namespace busway::cli {
namespace {

void print_schema(const client::Schema& schema, const OutputOptions& output) {
  if (output.json) {
    print_resource(schema, output);
    return;
  }
  boost::json::parse_options options;
  options.max_depth = max_json_depth + 2;
  boost::json::value fields = boost::json::parse(schema.json, {}, options);
  // The JSON Schema is shown as text, because parsing it would respell its numbers.
  if (boost::json::value& json_schema = fields.at("json_schema"); !json_schema.is_null())
    json_schema = json_member_text("the schema", schema.json, "json_schema");
  // These two are long, and --json shows them.
  fields.as_object().erase("descriptor_set");
  boost::json::array names;
  for (const auto& document : fields.at("documents").as_object())
    names.emplace_back(document.key());
  fields.at("documents") = std::move(names);
  print_fields(fields.as_object());
}

}  // namespace

void list_schemas(const ActionArguments& arguments) {
  client::ServiceClient service = arguments.target.service_client();
  if (arguments.output.json) {
    write_out(service.schemas_as_json() + '\n');
    return;
  }
  print_resources(service.schemas(), arguments.output,
                  {"TYPE", "VERSION", "COMPATIBILITY", "LEAST_ROLE", "DURABLE", "REQUIRED"},
                  [](const client::Schema& schema) {
                    return Row{schema.type,          std::to_string(schema.version),
                               schema.compatibility, schema.least_role,
                               cell(schema.durable), cell(schema.required)};
                  });
}

void create_schema(const ActionArguments& arguments) {
  client::SchemaRequest request = arguments.schema;
  request.type = arguments.id;
  if (!arguments.json_schema_file.empty())
    request.json_schema = read_text_file(arguments.json_schema_file);
  for (const std::string& file : arguments.document_files) {
    const auto folder = std::filesystem::absolute(arguments.json_schema_file).parent_path();
    if (!request.documents) request.documents.emplace();
    (*request.documents)[std::filesystem::proximate(file, folder)] = read_text_file(file);
  }
  if (!arguments.descriptor_set_file.empty())
    request.descriptor_set = base64_encode(read_binary_file(arguments.descriptor_set_file));
  print_schema(arguments.target.service_client().create_schema(request), arguments.output);
}

void show_schema(const ActionArguments& arguments) {
  print_schema(arguments.target.service_client().schema(arguments.id, arguments.schema.version),
               arguments.output);
}

void delete_schema(const ActionArguments& arguments) {
  arguments.target.service_client().delete_schema(arguments.id, arguments.schema.version);
}

}  // namespace busway::cli
