// Every event is checked against the rules and encoded here.

#include "bus/encoding/encode.h"

#include <google/protobuf/message.h>

#include <array>

#include "base/fail.h"
#include "base/per_thread.h"
#include "base/text.h"
#include "base/uuid.h"
#include "bus/catalog/channel_name.h"
#include "bus/catalog/payload_codec.h"
#include "bus/encoding/event_clock.h"
#include "bus/event/event_access.h"
#include "bus/event/json_text.h"
#include "bus/event/wire_writer.h"

namespace busway {
namespace {

constexpr std::size_t uuid_bytes = 36;

// One buffer for each thread. Untouched pages take no memory, so it costs only as much as the
// thread's largest event.
using EventMemory = std::array<char, max_event_bytes + WireWriter::slack_bytes>;

[[gnu::always_inline]] inline void check_text(std::string_view key, std::string_view text) {
  if (!is_utf8(text)) refuse("{} must be UTF-8", key);
}

// Finds the channel of an event whose envelope has no type. Returns null for the untyped channel.
const ChannelSpec* implied_channel(const Envelope& envelope, const Payload& payload) {
  if (const auto* built_in = std::get_if<Payload::Catalog>(&payload.value())) {
    if (const ChannelSpec* own = payload_codec(built_in->index).channel) return own;
  } else if (!envelope.subject.empty()) {
    return nullptr;
  }
  refuse("the event has no Type; only one with a Subject and no built-in payload may go without");
}

}  // namespace

class EventAccess::Encoder {
 public:
  Encoder(Event& event, const ChannelSpec* channel, Destination destination)
      : event_(event),
        channel_(channel),
        destination_(destination),
        writer_(per_thread<EventMemory>().data()) {}

  [[gnu::always_inline]] void write_head(const Envelope& envelope, std::string_view type) {
    const bool needs_clock = envelope.id.empty() || !envelope.time.is_set();
    if (needs_clock && destination_ != Destination::bus && is_durable(type)) {
      refuse("{}: {} is required on a durable channel", type, envelope.id.empty() ? "ID" : "Time");
    }
    const Time now = needs_clock ? event_clock_now() : Time();
    if (!envelope.id.empty()) check_label("ID", envelope.id, max_id_bytes);
    check_label("Tenant", envelope.tenant, max_tenant_bytes);
    check_text("Source", envelope.source);
    WireWriter writer = writer_;
    // The constant size lets the compiler copy the UUID inline.
    event_.id_ = envelope.id.empty() ? writer.text(id_field, {next_uuid(now).data(), uuid_bytes})
                                     : writer.text(id_field, envelope.id);
    event_.type_ = writer.text(type_field, type);
    event_.tenant_ =
        writer.text(tenant_field, envelope.tenant.empty() ? "default" : envelope.tenant);
    event_.source_ = writer.text(source_field, envelope.source);
    event_.time_ = envelope.time.is_set() ? envelope.time : now;
    writer.time(time_field, event_.time_);
    writer_ = writer;
  }

  [[gnu::always_inline]] void operator()(const Payload::Catalog& payload) {
    const PayloadCodec& codec = payload_codec(payload.index);
    if (channel_ != nullptr && channel_->payload != codec.spec &&
        channel_->other_payload != codec.spec) {
      refuse_payload();
    }
    codec.check(event_.type_, payload.value);
    if (channel_ != nullptr && channel_->transport == Transport::typed) {
      write_typed(codec, payload.value);
    } else {
      auto& text = per_thread<std::string, struct PayloadText>();
      text.clear();
      codec.to_json(text, payload.value);
      write_payload(json_field, text);
    }
  }

  void operator()(const Json& payload) {
    if (channel_ == nullptr) {
      write_payload(json_field, compact_json("Payload", payload.text));
      return;
    }
    const CheckedPayload checked = check_payload_json(*channel_, payload.text);
    if (channel_->transport == Transport::typed && destination_ != Destination::log) {
      write_typed(*checked.codec, checked.value);
      write_rare(unknown_json_field, "Payload", checked.unknown_json);
    } else {
      write_payload(json_field, minify_json(payload.text));
    }
  }

  void operator()(const Bytes& payload) {
    if (payload.content_type.empty() ||
        equal_ignoring_case(payload.content_type, "application/json")) {
      (*this)(Json{payload.data});
      return;
    }
    if (channel_ != nullptr) refuse_payload();
    check_label("ContentType", payload.content_type, 1024);
    write_payload(data_field, payload.data);
    write_rare(content_type_field, "ContentType", payload.content_type);
  }

  void operator()(const google::protobuf::Message* message) {
    if (channel_ != nullptr) refuse_payload();
    if (!message->IsInitialized()) {
      refuse("the {} lacks required fields: {}", message->GetTypeName(),
             message->InitializationErrorString());
    }
    const std::size_t size = message->ByteSizeLong();
    char* bytes = writer_.add_unfilled(data_field, size);
    message->SerializeWithCachedSizesToArray(reinterpret_cast<std::uint8_t*>(bytes));
    event_.payload_field_ = data_field;
    event_.payload_ = {bytes, size};
    auto& content_type = per_thread<std::string, struct ContentType>();
    content_type.assign(protobuf_content_type).append(message->GetDescriptor()->full_name());
    write_rare(content_type_field, "ContentType", content_type);
  }

  void operator()(const Payload::Custom& payload) {
    auto& text = per_thread<std::string, struct CustomText>();
    text.clear();
    payload.append_json(payload.value, text);
    (*this)(Json{text});
  }

  [[gnu::always_inline]] void write_tail(const Envelope& envelope) {
    if (envelope.subject.size() + envelope.category.size() + envelope.summary.size() +
            envelope.version + envelope.metadata.size() >
        0) {
      write_rare_fields(envelope);
    }
    event_.wire_ = writer_.finish();
    if (envelope.origin != Origin::envelope) [[unlikely]]
      write_origin(envelope.origin);
  }

 private:
  // The origin is written after the size check, so that an event of the largest size can still be
  // read back from a CloudEvent.
  void write_origin(Origin origin) {
    writer_.integer(origin_field, static_cast<std::int64_t>(origin));
    event_.wire_ = {event_.wire_.data(), event_.wire_.size() + origin_field_bytes};
    event_.has_rare_fields_ = true;
  }

  void write_rare_fields(const Envelope& envelope) {
    write_rare(subject_field, "Subject", envelope.subject);
    write_rare(category_field, "Category", envelope.category);
    write_rare(summary_field, "Summary", envelope.summary);
    if (envelope.version != 0) {
      writer_.integer(version_field, envelope.version);
      event_.has_rare_fields_ = true;
    }
    if (!envelope.metadata.empty()) {
      for (const auto& [key, value] : envelope.metadata) {
        check_text("Metadata", key);
        check_text("Metadata", value);
      }
      writer_.text_map(metadata_field, envelope.metadata);
      event_.has_rare_fields_ = true;
    }
  }

  [[noreturn]] void refuse_payload() const {
    refuse("{}: Payload must be a {}, or its JSON form", channel_->name, channel_->payload->name);
  }

  [[gnu::always_inline]] void write_typed(const PayloadCodec& codec, const void* value) {
    event_.payload_field_ = static_cast<std::uint8_t>(first_typed_field + codec.index);
    WireWriter writer = writer_;
    char* start = writer.open_message(event_.payload_field_);
    writer = codec.to_wire(writer, value);
    event_.payload_ = writer.close_message(start);
    writer_ = writer;
  }

  void write_payload(EventField field, std::string_view bytes) {
    event_.payload_field_ = field;
    event_.payload_ = writer_.text(field, bytes);
    event_.rare_fields_offset_ = event_.payload_.end() - per_thread<EventMemory>().data();
  }

  void write_rare(EventField field, std::string_view key, std::string_view text) {
    if (text.empty()) return;
    check_text(key, text);
    writer_.text(field, text);
    event_.has_rare_fields_ = true;
  }

  Event& event_;
  const ChannelSpec* channel_;
  Destination destination_;
  WireWriter writer_;
};

Event encode_event(const Envelope& envelope, const Payload& payload, Destination destination) {
  std::string_view type = envelope.type;
  const ChannelSpec* channel =
      type.empty() ? implied_channel(envelope, payload) : check_channel_name(type);
  if (type.empty()) type = channel == nullptr ? untyped_channel : channel->name;
  const bool is_live = channel != nullptr && channel->transport != Transport::durable;
  if (destination == Destination::bus && !is_live) refuse_if_durable(type);
  Event event = EventAccess::blank();
  EventAccess::Encoder encoder(event, channel, destination);
  encoder.write_head(envelope, type);
  std::visit(encoder, payload.value());
  encoder.write_tail(envelope);
  return event;
}

Event view_event(std::string_view wire) { return EventAccess::view(wire); }

Event with_envelope(const Event& event, const Envelope& envelope, Destination destination) {
  const auto with = [&](const Payload& payload) {
    return owned_copy(encode_event(envelope, payload, destination));
  };
  if (EventAccess::payload_field(event) == data_field) {
    return with(Bytes{event.content_type(), event.payload_bytes()});
  }
  return with(Json{event.payload_json()});
}

Event::Event(const Envelope& envelope, const Payload& payload)
    : Event(owned_copy(encode_event(envelope, payload, Destination::anywhere))) {}

Event Event::from_protobuf(std::string_view bytes) {
  const Event unchecked = EventAccess::view(bytes);
  return with_envelope(unchecked, unchecked.envelope());
}

}  // namespace busway
