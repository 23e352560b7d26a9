#include <google/protobuf/descriptor.pb.h>

#include "bus/schema/protobuf_types.h"
#include "tests/fuzz/target.h"

namespace busway::fuzz {
namespace {

constexpr const char* message_name = "google.protobuf.FileDescriptorSet";

// Protocol Buffers' own description of descriptor sets.
std::string own_descriptor_set() {
  google::protobuf::FileDescriptorSet set;
  google::protobuf::FileDescriptorSet::GetDescriptor()->file()->CopyTo(set.add_file());
  return set.SerializeAsString();
}

// The input is read as a descriptor set, and then as a payload that is checked against one.
void check_descriptors(std::string_view input) {
  static const ProtobufTypes known(own_descriptor_set());
  const google::protobuf::LogSilencer silencer;
  const Event event({.type = "a"}, Bytes{"application/protobuf", input});
  is_accepted([&] { return ProtobufTypes(input).first_violation(event, "M"); });
  std::ignore = known.first_violation(event, message_name);
  if (const auto readable = known.with_json_payload(event, message_name))
    expect_round_trips(*readable);
}

Seeds descriptor_seeds() {
  using Field = google::protobuf::FieldDescriptorProto;
  google::protobuf::FileDescriptorSet set;
  auto& file = *set.add_file();
  file.set_name("m.proto");
  auto& message = *file.add_message_type();
  message.set_name("M");
  Field& field = *message.add_field();
  field.set_name("inner");
  field.set_number(1);
  field.set_label(Field::LABEL_REPEATED);
  field.set_type_name("M");
  return {set.SerializeAsString()};
}

}  // namespace

const Target descriptors{"descriptors", check_descriptors, descriptor_seeds};

}  // namespace busway::fuzz
