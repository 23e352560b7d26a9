// Turns the compiled catalog.proto into C++: the public payload structs, and the private tables
// that drive validation, the codecs and the documents.

#include <fmt/format.h>
#include <google/protobuf/descriptor.h>
#include <google/protobuf/descriptor.pb.h>

#include <algorithm>
#include <fstream>
#include <iterator>
#include <span>
#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>

#include "busway/rules.pb.h"

namespace {

namespace pb = google::protobuf;
using busway::v1::Channel;
using busway::v1::Rule;

std::vector<std::string> words(const std::string& text) {
  std::istringstream in(text);
  return {std::istream_iterator<std::string>(in), {}};
}

std::string literal(const std::string& text) { return fmt::format("R\"({})\"", text); }

std::string lower_case(std::string text) {
  std::ranges::transform(text, text.begin(), [](char c) { return std::tolower(c); });
  return text;
}

template <class Descriptor>
std::string comment_of(const Descriptor& descriptor) {
  pb::SourceLocation location;
  descriptor.GetSourceLocation(&location);
  return fmt::format("{}", fmt::join(words(location.leading_comments), " "));
}

const Rule& rule_of(const pb::FieldDescriptor& field) {
  return field.options().GetExtension(busway::v1::rule);
}

struct FieldType {
  std::string kind;
  std::string cpp;
};

FieldType type_of(const pb::FieldDescriptor& field) {
  const auto maybe = [&](const std::string& type) {
    return rule_of(field).optional() ? "std::optional<" + type + ">" : type;
  };
  if (field.is_map()) return {"text_map", "TextMap"};
  if (field.is_repeated()) return {"text_list", "std::vector<std::string>"};
  if (field.type() == pb::FieldDescriptor::TYPE_STRING) return {"text", "std::string"};
  if (field.type() == pb::FieldDescriptor::TYPE_SFIXED64) return {"integer", maybe("std::int64_t")};
  if (field.type() == pb::FieldDescriptor::TYPE_BOOL) return {"boolean", maybe("bool")};
  if (field.message_type()->name() == "Time") return {"time", "Time"};
  return {"object", maybe(field.message_type()->name())};
}

// A required field that has only one legal value is initialized to that value.
std::string initial_value(const pb::FieldDescriptor& field) {
  const Rule& rule = rule_of(field);
  if (rule.optional()) return "";
  if (words(rule.one_of()).size() == 1) return '"' + rule.one_of() + '"';
  if (rule.has_max() && rule.min() == rule.max()) return std::to_string(rule.min());
  return "";
}

class Generator {
 public:
  explicit Generator(const pb::FileDescriptor& file)
      : channels_(file.options().GetRepeatedExtension(busway::v1::channel)) {
    for (int i = 0; i < file.message_type_count(); ++i) {
      if (file.message_type(i)->name() != "Time") messages_.push_back(file.message_type(i));
    }
  }

  [[nodiscard]] std::string public_header() const {
    std::string out =
        "// Generated from catalog.proto.\n#pragma once\n\n"
        "#include <cstdint>\n#include <optional>\n#include <string>\n#include <string_view>\n"
        "#include <vector>\n\n#include <busway/text_map.h>\n#include <busway/time.h>\n\n"
        "namespace busway {\n";
    std::size_t index = 0;
    for (const auto* message : messages_) {
      out += structure(*message, index);
      if (!channels_of(*message).empty()) ++index;
    }
    out += "\n/// The names of the built-in channels.\nnamespace channels {\n";
    for (const Channel& channel : channels_) {
      std::string constant = channel.name();
      std::ranges::replace(constant, '.', '_');
      out += fmt::format("/// {}\ninline constexpr std::string_view {} = \"{}\";\n",
                         channel.summary(), constant, channel.name());
    }
    return out + "}  // namespace channels\n\n}  // namespace busway\n";
  }

  [[nodiscard]] std::string tables() const {
    std::string out =
        "// Generated from catalog.proto.\n#pragma once\n\n#include <array>\n#include <tuple>\n\n"
        "#include <busway/catalog.h>\n#include <busway/payloads.h>\n\nnamespace busway {\n\n"
        "template <class T>\nstruct Declared;\n";
    std::vector<std::string> payloads;
    for (const auto* message : messages_) {
      out += declaration(*message);
      if (!channels_of(*message).empty()) payloads.push_back(message->name());
    }
    out += fmt::format("\nusing CatalogPayloads = std::tuple<{}>;\n", fmt::join(payloads, ", "));
    out += "\ninline constexpr std::array declared_channels{\n";
    for (const Channel& channel : channels_) out += channel_spec(channel);
    return out + "};\n\n}  // namespace busway\n";
  }

 private:
  [[nodiscard]] std::vector<std::string> channels_of(const pb::Descriptor& message) const {
    std::vector<std::string> names;
    for (const Channel& channel : channels_) {
      if (std::ranges::count(words(channel.payloads()), message.name()) > 0) {
        names.push_back(channel.name());
      }
    }
    return names;
  }

  [[nodiscard]] std::string structure(const pb::Descriptor& message, std::size_t index) const {
    std::string out = fmt::format("\n/// {}\nstruct {} {{\n", comment_of(message), message.name());
    if (const auto channels = channels_of(message); !channels.empty()) {
      out += fmt::format(
          "  static constexpr std::size_t catalog_index = {};\n"
          "  /// Empty when several channels carry this payload.\n"
          "  static constexpr std::string_view channel = \"{}\";\n\n",
          index, channels.size() == 1 ? channels.front() : "");
    }
    for (int i = 0; i < message.field_count(); ++i) {
      const auto& field = *message.field(i);
      const Rule& rule = rule_of(field);
      out +=
          fmt::format("  /// {}{}{}\n  {} {}{{{}}};\n", rule.optional() ? "Optional. " : "",
                      comment_of(field), rule.one_of().empty() ? "" : " One of: " + rule.one_of(),
                      type_of(field).cpp, field.name(), initial_value(field));
    }
    return out +
           fmt::format("\n  bool operator==(const {}&) const = default;\n}};\n", message.name());
  }

  static std::string field_spec(const pb::FieldDescriptor& field) {
    const Rule& rule = rule_of(field);
    const std::string kind = type_of(field).kind;
    const auto bound = [](bool set, std::int64_t value) {
      return set ? std::to_string(value) : "{}";
    };
    return fmt::format(
        "      FieldSpec{{\"{}\", {}, FieldKind::{}, {}, TextFormat::{}, \"{}\", \"{}\", {}, {}, "
        "{}, \"{}\", {}, {}, {}}},\n",
        field.has_json_name() && std::isupper(field.json_name().front()) != 0 ? field.json_name()
                                                                              : field.name(),
        field.number(), kind, rule.optional(), lower_case(Rule::Format_Name(rule.format())),
        rule.one_of(), rule.such_as(), bound(rule.has_min(), rule.min()),
        bound(rule.has_max(), rule.max()), rule.max_bytes(), rule.same_as(), rule.key(),
        kind == "object" ? "&Declared<" + field.message_type()->name() + ">::spec" : "nullptr",
        literal(comment_of(field)));
  }

  static std::string declaration(const pb::Descriptor& message) {
    std::string fields;
    std::vector<std::string> members;
    for (int i = 0; i < message.field_count(); ++i) {
      fields += field_spec(*message.field(i));
      members.push_back("&" + message.name() + "::" + message.field(i)->name());
    }
    return fmt::format(
        "\ntemplate <>\nstruct Declared<{0}> {{\n  static constexpr std::array fields{{\n{1}  }};\n"
        "  static constexpr std::tuple members{{{2}}};\n"
        "  static constexpr PayloadSpec spec{{\"{0}\", {3}, fields, {4}}};\n}};\n",
        message.name(), fields, fmt::join(members, ", "),
        message.options().GetExtension(busway::v1::closed), literal(comment_of(message)));
  }

  static std::string channel_spec(const Channel& channel) {
    std::vector<std::string> payloads = words(channel.payloads());
    for (auto& payload : payloads) payload = fmt::format("&Declared<{}>::spec", payload);
    payloads.resize(2, "nullptr");
    return fmt::format("    ChannelSpec{{\"{}\", Transport::{}, {}, \"{}\", {}, {}, {}}},\n",
                       channel.name(), lower_case(Channel::Transport_Name(channel.transport())),
                       fmt::join(payloads, ", "), channel.permission(), channel.editors_only(),
                       channel.stable(), literal(channel.summary()));
  }

  pb::RepeatedPtrField<Channel> channels_;
  std::vector<const pb::Descriptor*> messages_;
};

void write_file(const char* path, const std::string& text) {
  std::ofstream out(path);
  if (!(out << text).flush()) throw std::runtime_error(fmt::format("cannot write {}", path));
}

void generate(std::span<char*> arguments) {
  if (arguments.size() != 4) throw std::runtime_error("expected DESCRIPTORS PAYLOADS_H TABLES_H");
  std::ifstream in(arguments[1], std::ios::binary);
  pb::FileDescriptorSet set;
  if (!set.ParseFromIstream(&in)) throw std::runtime_error("cannot read the descriptor set");
  pb::DescriptorPool pool;
  const pb::FileDescriptor* catalog = nullptr;
  for (const auto& file : set.file()) catalog = pool.BuildFile(file);
  if (catalog == nullptr) throw std::runtime_error("the descriptor set holds no catalog");
  const Generator generator(*catalog);
  write_file(arguments[2], generator.public_header());
  write_file(arguments[3], generator.tables());
}

}  // namespace

int main(int argc, char** argv) {
  try {
    generate({argv, static_cast<std::size_t>(argc)});
    return 0;
  } catch (const std::exception& error) {
    std::fputs(error.what(), stderr);
    return 1;
  }
}
