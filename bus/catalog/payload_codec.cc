#include "bus/catalog/payload_codec.h"

#include <algorithm>
#include <array>

#include "base/per_thread.h"
#include "bus/catalog/payload_json_reader.h"
#include "bus/catalog/payload_wire.h"
#include "bus/catalog/plain_json_reader.h"
#include "bus/catalog/rules.h"
#include "bus/event/event_access.h"

namespace busway {
namespace {

template <class T>
struct Codec {
  static constexpr const PayloadSpec& spec = Declared<T>::spec;

  static T& scratch() { return per_thread<T>(); }

  static void read_json(std::string_view channel, std::string_view text, T& object,
                        std::string* unknown) {
    if (PlainJsonReader::read(text, object)) return;
    clear_fields(object);
    read_payload_json(channel, text, spec, slots_of(object), unknown);
  }

  static void check(std::string_view channel, const void* value) {
    check_fields({channel}, *static_cast<const T*>(value));
  }

  static const void* check_json(std::string_view channel, std::string_view text,
                                std::string& unknown) {
    T& value = scratch();
    unknown.clear();
    read_json(channel, text, value, &unknown);
    check(channel, &value);
    return &value;
  }

  static void from_json(std::string_view text, void* value) {
    read_json(spec.name, text, *static_cast<T*>(value), nullptr);
  }

  static void to_json(std::string& out, const void* value) {
    append_fields_json(out, *static_cast<const T*>(value));
  }

  static bool append_natural_key(std::string& out, const Event& event) {
    if (std::ranges::none_of(spec.fields, &FieldSpec::key)) return false;
    event.decode(scratch());
    append_fields_json</*only_key=*/true>(out, scratch());
    return true;
  }

  static WireWriter to_wire(WireWriter writer, const void* value) {
    write_wire_fields(writer, *static_cast<const T*>(value));
    return writer;
  }

  static void from_wire(std::string_view bytes, void* value) {
    read_wire_fields(bytes, *static_cast<T*>(value));
  }

  static void wire_to_json(std::string& out, std::string_view bytes) {
    from_wire(bytes, &scratch());
    to_json(out, &scratch());
  }

  static constexpr PayloadCodec table() {
    PayloadCodec codec{T::catalog_index,   &spec,   nullptr, check,  check_json, from_json, to_json,
                       append_natural_key, nullptr, nullptr, nullptr};
    if constexpr (!T::channel.empty()) {
      codec.channel = std::ranges::find(declared_channels, T::channel, &ChannelSpec::name);
    }
    if constexpr (first_typed_field + T::catalog_index <= last_typed_field) {
      codec.to_wire = to_wire;
      codec.from_wire = from_wire;
      codec.wire_to_json = wire_to_json;
    }
    return codec;
  }
};

constexpr auto codecs = []<class... T>(const std::tuple<T...>*) {
  return std::array{Codec<T>::table()...};
}(static_cast<const CatalogPayloads*>(nullptr));

// When a channel carries two kinds of payload, the `command` field tells which one the text is.
const PayloadSpec& form_of(const ChannelSpec& channel, std::string_view text) {
  if (channel.other_payload == nullptr) return *channel.payload;
  static constexpr std::array command_field{FieldSpec{
      "command", 1, FieldKind::text, false, {}, {}, {}, {}, {}, 0, {}, false, nullptr, {}}};
  std::string command;
  read_payload_json(channel.name, text, {channel.payload->name, false, command_field, {}},
                    std::array{FieldSlot(&command)}, nullptr);
  std::string allowed;
  for (const PayloadSpec* form : {channel.payload, channel.other_payload}) {
    const auto rule = std::ranges::find(form->fields, "command", &FieldSpec::name);
    if (is_among(command, rule->one_of)) return *form;
    allowed.append(allowed.empty() ? "" : " ").append(rule->one_of);
  }
  refuse_unlisted({channel.name}, "command", allowed);
}

}  // namespace

constinit const std::span<const PayloadCodec> detail::payload_codecs = codecs;

const PayloadCodec& payload_codec(const PayloadSpec& spec) {
  return *std::ranges::find(codecs, &spec, &PayloadCodec::spec);
}

CheckedPayload check_payload_json(const ChannelSpec& channel, std::string_view text) {
  auto& unknown = per_thread<std::string, struct UnknownMembers>();
  const PayloadCodec& codec = payload_codec(form_of(channel, text));
  const void* value = codec.check_json(channel.name, text, unknown);
  return {&codec, value, unknown};
}

void Event::decode_catalog(std::size_t index, void* value) const {
  const PayloadCodec& codec = payload_codec(index);
  if (payload_field_ == first_typed_field + index) [[likely]] {
    codec.from_wire(payload_, value);
  } else if (payload_field_ == json_field) {
    codec.from_json(payload_, value);
  } else {
    refuse("the payload on {} is not a {}", type_, codec.spec->name);
  }
}

}  // namespace busway
