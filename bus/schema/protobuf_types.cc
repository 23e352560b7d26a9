#include "bus/schema/protobuf_types.h"

#include <google/protobuf/descriptor.pb.h>
#include <google/protobuf/descriptor_database.h>
#include <google/protobuf/dynamic_message.h>
#include <google/protobuf/util/json_util.h>
#include <google/protobuf/util/type_resolver.h>
#include <google/protobuf/util/type_resolver_util.h>

#include <set>

#include "base/fail.h"
#include "bus/encoding/protobuf_content_type.h"

namespace busway {
namespace {

namespace protobuf = google::protobuf;

constexpr const char* type_url_prefix = "type.googleapis.com";

class FirstBuildError final : public protobuf::DescriptorPool::ErrorCollector {
 public:
  void AddError(const std::string& file, const std::string& /*element*/,
                const protobuf::Message* /*descriptor*/, ErrorLocation /*location*/,
                const std::string& message) override {
    if (text.empty()) text = printable(file + ": " + message, 400);
  }

  std::string text;
};

protobuf::FileDescriptorSet parse_descriptor_set(std::string_view bytes) {
  protobuf::FileDescriptorSet set;
  if (!set.ParseFromArray(bytes.data(), static_cast<int>(bytes.size())) || set.file().empty()) {
    refuse(
        "the descriptor set cannot be read; make it from the .proto files with protoc "
        "--include_imports --descriptor_set_out=FILE");
  }
  std::set<std::string_view> names;
  for (const protobuf::FileDescriptorProto& file : set.file()) names.insert(file.name());
  for (const protobuf::FileDescriptorProto& file : set.file()) {
    for (const std::string& imported : file.dependency()) {
      if (names.contains(imported)) continue;
      refuse("the descriptor set lacks {}; make it with protoc --include_imports", quote(imported));
    }
  }
  return set;
}

}  // namespace

struct ProtobufTypes::Pool {
  [[nodiscard]] static std::string url_of(const std::string& message) {
    return fmt::format("{}/{}", type_url_prefix, message);
  }

  protobuf::SimpleDescriptorDatabase files;
  FirstBuildError error;
  protobuf::DescriptorPool descriptors{&files, &error};
  protobuf::DynamicMessageFactory factory{&descriptors};
  const std::unique_ptr<protobuf::util::TypeResolver> resolver{
      protobuf::util::NewTypeResolverForDescriptorPool(type_url_prefix, &descriptors)};
};

ProtobufTypes::ProtobufTypes(std::string_view descriptor_set) : pool_(std::make_unique<Pool>()) {
  const protobuf::FileDescriptorSet set = parse_descriptor_set(descriptor_set);
  // Sets that were joined into one file repeat the files that they both import.
  std::set<std::string> names;
  for (const protobuf::FileDescriptorProto& file : set.file()) {
    if (names.insert(file.name()).second && !pool_->files.Add(file))
      refuse("the descriptor set defines a name of {} twice", quote(file.name()));
  }
  for (const std::string& name : names) {
    if (pool_->descriptors.FindFileByName(name) == nullptr)
      refuse("the descriptor set is not valid: {}", pool_->error.text);
  }
}

ProtobufTypes::~ProtobufTypes() = default;

bool ProtobufTypes::has(const std::string& message) const {
  return pool_->descriptors.FindMessageTypeByName(message) != nullptr;
}

std::string ProtobufTypes::first_violation(const Event& event, const std::string& message) const {
  if (!has(message)) return fmt::format("the descriptor set has no message {}", quote(message));
  const std::string_view content_type = event.content_type();
  if (content_type.empty()) {
    std::string bytes;
    const auto status = protobuf::util::JsonToBinaryString(
        pool_->resolver.get(), Pool::url_of(message), event.payload_json(), &bytes);
    // The library's own message may quote a value.
    return status.ok() ? "" : fmt::format("Payload is not the JSON form of a {}", message);
  }
  if (const std::string_view named = message_name_in(content_type);
      named.empty() ? !lower_case(content_type).contains("protobuf") : named != message) {
    return fmt::format("Payload is {}, not a {}", quote(content_type), message);
  }
  const std::unique_ptr<protobuf::Message> parsed(
      pool_->factory.GetPrototype(pool_->descriptors.FindMessageTypeByName(message))->New());
  const std::string_view bytes = event.payload_bytes();
  if (!parsed->ParsePartialFromArray(bytes.data(), static_cast<int>(bytes.size())))
    return fmt::format("Payload's bytes are not a valid {}", message);
  if (!parsed->IsInitialized())
    return "Payload lacks required fields: " + printable(parsed->InitializationErrorString());
  // Nearly any message parses as any other, with its fields taken for unknown ones.
  const std::size_t size = parsed->ByteSizeLong();
  parsed->DiscardUnknownFields();
  if (parsed->ByteSizeLong() == size) return {};
  return fmt::format(
      "Payload has fields that this {} lacks; register the newer message as the next version",
      message);
}

std::optional<Event> ProtobufTypes::with_json_payload(const Event& event,
                                                      const std::string& message) const {
  if (event.content_type().empty() || !first_violation(event, message).empty()) return {};
  protobuf::util::JsonPrintOptions options;
  options.always_print_primitive_fields = true;
  std::string json;
  if (!protobuf::util::BinaryToJsonString(pool_->resolver.get(), Pool::url_of(message),
                                          std::string(event.payload_bytes()), &json, options)
           .ok()) {
    return {};
  }
  try {
    return Event(event.envelope(), Json{json});
  } catch (const Error&) {
    return {};
  }
}

std::optional<Event> ProtobufTypes::with_json_payload(const Event& event) const {
  return with_json_payload(event, std::string(message_name_in(event.content_type())));
}

}  // namespace busway
