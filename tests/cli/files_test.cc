#include <regex>

#include "tests/cli/program.h"
#include "tests/common/test_data.h"

namespace busway::test {
namespace {

std::string replaced(const std::string& text, const char* pattern, const char* with) {
  return std::regex_replace(text, std::regex(pattern), with);
}

// The same events as people save them.
Strings variants_of(const std::string& lines) {
  const std::string indented = replaced(
      replaced(lines, ",\"(Type|Payload|type|data)\":", ",\n    \"$1\" : "), "\\}\n", "\n}\n");
  return {"\xEF\xBB\xBF" + lines,
          replaced(lines, "\n", "\r\n"),
          "\n" + replaced(lines, "\n", "\n \n\t"),
          lines.substr(0, lines.size() - 1),
          indented,
          "[\r\n" + replaced(lines.substr(0, lines.size() - 1), "\n", ",\r\n") + "]",
          replaced(replaced(lines, "\"ID\":", "\"id\":"), "\"Payload\":", "\"PAYLOAD\":")};
}

}  // namespace

TEST_CASE_FIXTURE(OnServer, "every command reads a file as people save it") {
  const std::string envelopes = rig::sample_lines(30);
  const std::string cloudevents = output_of(busway({"convert", "--to", "cloudevents"}, envelopes));
  for (const std::string& clean : {envelopes, cloudevents}) {
    for (const std::string& text : variants_of(clean)) {
      CHECK(output_of(busway({"validate"}, text)) == "30 events valid\n");
      CHECK(output_of(busway({"convert", "--to", "envelope"}, text)) == envelopes);
      output_of(call({"pub"}, text));
      CHECK(output_of(call({"sub", "--name", "n", "--count", "30"})) == envelopes);
    }
  }
}

TEST_CASE("validate reports every bad event and convert stops at the first") {
  const std::string good = rig::sample_lines(1);
  const std::string text =
      good + "{\"Type\":\"a\",\"Colour\":1}\n" + good + "{\"specversion\":\"0.3\"}\n";
  const rig::Outcome checked = busway({"validate"}, text);
  CHECK(checked.status == 1);
  check_mentions(checked.errors, {"standard input:2: \"Colour\"", "standard input:4: specversion",
                                  "2 events invalid, 2 valid"});
  CHECK(boost::json::parse(busway({"validate", "--json"}, text).output)
            .at("errors")
            .as_array()
            .size() == 2);
  const rig::Outcome converted = busway({"convert", "--to", "envelope"}, text);
  check_fails(converted, 1, {"standard input:2"});
  CHECK(converted.output == good);
  check_fails(busway({"convert", "--to", "a3s"}, std::string("\xFF\xFE{\0}\0", 6)), 1, {"UTF-16"});
  for (const auto& [mistake, cause] : {std::pair("// a note\n", "comments"),
                                       {"```json\n", "Markdown"},
                                       {"{\"Type\":\"a\", }\n", "comma comes before"}}) {
    check_fails(busway({"convert", "--to", "a3s"}, mistake + good), 1, {cause});
  }
  check_fails(busway({"validate", source_dir}), 1, {"directory"});
}

TEST_CASE("catalog shows the channels and the reference page is current") {
  CHECK(lines_of(output_of(busway({"catalog"}))).size() == 40);
  CHECK(boost::json::parse(output_of(busway({"catalog", "--json"}))).as_array().size() == 39);
  check_mentions(output_of(busway({"catalog", "cost.sampled"})),
                 {"InputTokens", "the cache figures included"});
  check_fails(busway({"catalog", "order.paid"}), 1, {"not a built-in channel"});
  CHECK_MESSAGE((output_of(busway({"catalog", "--markdown"})) ==
                 rig::read_file(source_dir + "/docs/catalog.md")),
                "run: busway catalog --markdown > docs/catalog.md");
}

TEST_CASE("generated events of all 39 channels validate and convert without change") {
  const auto generator = test_data("../tools/make-events");
  if (!generator) return;
  const std::string events = output_of(rig::run({{"python3", *generator, "10000", "all"}}));
  CHECK(output_of(busway({"validate"}, events)) == "10000 events valid\n");
  const std::string cloudevents = output_of(busway({"convert", "--to", "cloudevents"}, events));
  CHECK((output_of(busway({"convert", "--to", "envelope"}, cloudevents)) == events));
  const rig::Scratch scratch;
  const std::string document = scratch.write("asyncapi.json", output_of(busway({"asyncapi"})));
  CHECK(output_of(node("check-asyncapi.js", {document}, events)) == "39 channels, 10000 events\n");
}

}  // namespace busway::test
